// What this browser remembers. Unlike a cookie, local storage belongs to one port.

export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(name));
  } catch {
    return null;
  }
}

/** An empty value forgets it. Returns whether that worked: storage may be full, or turned off. */
export function remember(name, value) {
  try {
    if (value) localStorage.setItem(name, JSON.stringify(value));
    else localStorage.removeItem(name);
    return true;
  } catch {
    return false;
  }
}
