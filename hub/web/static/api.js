// Calls to the operator's API. hub/web/sign_in.py explains the ticket, key, proof and pass.

import { keepKey, signer } from "./key.js";
import { remember } from "./saved.js";

export class Refused extends Error {
  constructor(reason, detail) {
    super(detail);
    this.reason = reason;
  }
}

let pass = null;

export async function signIn(ticket) {
  const { key, place } = await (await post("sign_in", { ticket })).json();
  await keepKey(key).catch(() => {
    throw new Refused("unavailable", "This browser keeps no site data. Allow it for this address.");
  });
  remember("place", place);
}

/** Whatever answers on the hub's port after a break has to prove itself again. */
export function distrust() {
  pass = null;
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
  const sign = await signer();
  if (sign) {
    const nonce = crypto.randomUUID();
    const { challenge, proof } = await (await post("challenge", { nonce })).json();
    if (proof === (await sign(`proof ${nonce}`))) return sign(`pass ${challenge}`);
  }
  throw new Refused("forbidden", "This browser is not signed in.");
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
