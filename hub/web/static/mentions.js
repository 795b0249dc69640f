// References to threads in the operator's messages, each of which may grant a transcript.

// As `mentions` in domain/ids.py reads it. The hub makes the grants: this only foretells them.
const MENTION = /(?<![\w/&])(#thread_[a-z0-9]+)(?![a-z0-9])/i;

/** All of `text` as parts `{written, id}`. Only a reference has an `id`. */
export function splitAtMentions(text) {
  const part = (written, at) => ({ written, id: at % 2 ? written.slice(1).toLowerCase() : null });
  return text.split(MENTION).map(part);
}

export function mentionedIn(text) {
  return [...new Set(splitAtMentions(text).flatMap(({ id }) => id ?? []))];
}
