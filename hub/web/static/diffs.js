// Reading unified diffs.

const START = /^--- .*\n\+\+\+ /m;
const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/m;
const FILE = /^(---|\+\+\+) /;
const SIGNS = { "+": "added", "-": "removed" };

export function isDiff(text) {
  return START.test(text);
}

/** Each line with its kind. Only a hunk's counts tell a removed `-- comment` from a file's name. */
export function diffLines(text) {
  const hasHunks = HUNK.test(text);
  let [oldLeft, newLeft] = [0, 0];

  function kindOf(line) {
    const hunk = HUNK.exec(line);
    if (hunk) {
      [oldLeft, newLeft] = [Number(hunk[1] ?? 1), Number(hunk[2] ?? 1)];
      return "hunk";
    }
    const kind = SIGNS[line[0]] ?? "same";
    if (oldLeft <= 0 && newLeft <= 0) {
      if (FILE.test(line)) return "file";
      return hasHunks ? "same" : kind;
    }
    if (line.startsWith("\\")) return "hunk"; // "No newline at end of file"
    if (kind !== "added") oldLeft -= 1;
    if (kind !== "removed") newLeft -= 1;
    return kind;
  }

  return text.split("\n").map((line) => ({ line, kind: kindOf(line) }));
}

export function changedLines(diff) {
  const { added = [], removed = [] } = Object.groupBy(diffLines(diff), ({ kind }) => kind);
  return `+${added.length} −${removed.length}`;
}
