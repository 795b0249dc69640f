// This browser's key. It is kept so that scripts can sign with it, and none can read it.

const HMAC = { name: "HMAC", hash: "SHA-256" };
const KEYS = "keys";

const bytes = (text) => new TextEncoder().encode(text);

export async function keepKey(text) {
  const key = await crypto.subtle.importKey("raw", bytes(text), HMAC, false, ["sign"]);
  await withKeys("readwrite", (keys) => keys.put(key, "hub"));
}

/** A function that gives the key's signature of a text, or nothing if there is no key. */
export async function signer() {
  const key = await withKeys("readonly", (keys) => keys.get("hub")).catch(() => null);
  const sign = async (text) => {
    const signature = new Uint8Array(await crypto.subtle.sign(HMAC, key, bytes(text)));
    return Array.from(signature, (byte) => byte.toString(16).padStart(2, "0")).join("");
  };
  return key && sign;
}

async function withKeys(mode, ask) {
  const opening = indexedDB.open("threadpost");
  opening.onupgradeneeded = () => opening.result.createObjectStore(KEYS);
  const database = await resultOf(opening);
  try {
    return await resultOf(ask(database.transaction(KEYS, mode).objectStore(KEYS)));
  } finally {
    database.close();
  }
}

function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
