// The addresses of the views. None of them does anything, so following a link is always safe.

export function href(view, subject) {
  return subject ? `#/${view}/${encodeURIComponent(subject)}` : `#/${view}`;
}

export function go(view, subject) {
  location.hash = href(view, subject);
}

export function currentRoute() {
  const [, view = "", subject = ""] = location.hash.split("/");
  try {
    return { view, subject: decodeURIComponent(subject) };
  } catch {
    return { view, subject };
  }
}
