// What this browser remembers. Unlike a cookie, its storage belongs to one port.

/** `where` is "localStorage", which all tabs share, or "sessionStorage", which is this tab's. */
export function recall(name, where = "localStorage") {
  try {
    return JSON.parse(window[where].getItem(name));
  } catch {
    return null;
  }
}

/** An empty value forgets it. */
export function remember(name, value, where = "localStorage") {
  try {
    if (value) window[where].setItem(name, JSON.stringify(value));
    else window[where].removeItem(name);
  } catch {
    // Storage is full. The page works without, and only forgets.
  }
}

/** The names of all that the tabs share. */
export const remembered = () => Object.keys(localStorage);
