// Calls to the operator's API. hub/console_keys.py explains the ticket, the key and the pass.

import { recall, remember } from "./saved.js";

export class Refused extends Error {
  constructor(reason, detail) {
    super(detail);
    this.reason = reason;
  }
}

let pass = null;

export async function signIn(ticket) {
  const { key, place } = await (await post("sign_in", { ticket })).json();
  if (!remember("key", key)) {
    throw new Refused("unavailable", "This browser keeps no site data. Allow it for this address.");
  }
  remember("place", place);
}

export async function call(command, args = {}) {
  return (await postSigned(command, args)).json();
}

/** Yields each line of a stream, until the hub ends it. */
export async function* stream(command, signal) {
  const response = await postSigned(command, {}, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = part.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

async function postSigned(command, args, signal) {
  if (pass) {
    try {
      return await post(command, args, pass, signal);
    } catch (error) {
      if (error.reason !== "forbidden") throw error;
    }
  }
  pass = await newPass();
  return post(command, args, pass, signal);
}

async function newPass() {
  const key = recall("key");
  if (!key) throw new Refused("forbidden", "This browser is not signed in.");
  const challenge = await (await post("challenge", {})).json();
  const bytes = (text) => new TextEncoder().encode(text);
  const hmac = { name: "HMAC", hash: "SHA-256" };
  const signer = await crypto.subtle.importKey("raw", bytes(key), hmac, false, ["sign"]);
  const signature = new Uint8Array(await crypto.subtle.sign(hmac, signer, bytes(challenge)));
  return Array.from(signature, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function post(command, args, bearer, signal) {
  const request = {
    method: "POST",
    body: JSON.stringify(args),
    headers: bearer ? { Authorization: `Bearer ${bearer}` } : {},
    // Under the page's own policy, some browsers would send `Origin: null`, which the hub refuses.
    referrerPolicy: "same-origin",
    signal,
  };
  const response = await fetch(`/api/${command}`, request).catch(() => {
    throw new Refused("offline", "The hub did not answer. Once it is back, check and try again.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  const detail = refusal.detail ?? `The hub failed with HTTP status ${response.status}.`;
  throw new Refused(refusal.reason ?? "unavailable", detail);
}
