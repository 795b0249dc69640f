// The addresses of the views. None of them does anything, so following a link is always safe.

/** `options` narrow a view, or name a place in it. Those that are empty are left out. */
export function href(view, subject, options = {}) {
  const path = subject ? `#/${view}/${encodeURIComponent(subject)}` : `#/${view}`;
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value));
  return query.size ? `${path}?${query}` : path;
}

export function go(view, subject, options) {
  location.hash = href(view, subject, options);
}

/** Notes in the address what Back and a reload should come to, and draws nothing anew. */
export function amend(changes) {
  const { view, subject, options } = currentRoute();
  history.replaceState(null, "", href(view, subject, { ...options, ...changes }));
}

export function currentRoute() {
  const [path, query] = location.hash.split("?");
  const [, view = "", subject = ""] = path.split("/");
  const options = Object.fromEntries(new URLSearchParams(query));
  try {
    return { view, subject: decodeURIComponent(subject), options };
  } catch {
    return { view, subject, options };
  }
}
