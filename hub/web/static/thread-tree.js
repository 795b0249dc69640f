// The order of the sidebar: projects, and in each its threads under those that created them.

import { byTitle } from "./store.js";

const DEEPEST = 3;

/** Gives `{project, rows: [{row, depth}]}` for each project, the latest activity first. */
export function threadTree(rows, activityOf) {
  const shown = new Set(rows.map((row) => row.threadId));
  const under = Map.groupBy(rows, (row) => (shown.has(row.createdBy) ? row.createdBy : null));

  function family(row, depth) {
    // By title, so that a team at work does not shuffle.
    const children = (under.get(row.threadId) ?? []).sort(byTitle);
    const below = children.flatMap((child) => family(child, Math.min(depth + 1, DEEPEST)));
    return [{ row, depth }, ...below];
  }

  const families = (under.get(null) ?? []).map((row) => {
    const members = family(row, 0);
    return { members, latest: Math.max(...members.map((it) => activityOf(it.row))) };
  });
  families.sort((a, b) => b.latest - a.latest);
  const byProject = Map.groupBy(
    families.flatMap((it) => it.members),
    (it) => it.row.project,
  );
  return Array.from(byProject, ([project, members]) => ({ project, rows: members }));
}
