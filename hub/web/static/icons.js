// Line icons on a 24-unit grid.

const SVG = "http://www.w3.org/2000/svg";
const CIRCLE = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4M12 17v.1",
  archive: "M3 5h18v4H3zM5 9v10h14V9M10 13h4",
  bell: "M6 17V11a6 6 0 0 1 12 0v6M4 17h16M10 20.5h4",
  branch: "M7 4v11M7 15a2.5 2.5 0 1 0 .01 0M17 4a2.5 2.5 0 1 0 .01 0M17 9c0 4-10 2-10 6",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m9 6 6 6-6 6",
  clock: `${CIRCLE}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6 6 18",
  code: "m8 7-5 5 5 5M16 7l5 5-5 5",
  conversation: "M4 8h15m-3.5-3.5L19 8l-3.5 3.5M20 16H5m3.5-3.5L5 16l3.5 3.5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  down: "M12 5v14m-6-6 6 6 6-6",
  eye: "M2 12c5-9 15-9 20 0c-5 9-15 9-20 0M12 9.5a2.5 2.5 0 1 0 .01 0",
  filter: "M4 7h16M7 12h10M10 17h4",
  forward: "M5 12h14m-6-6 6 6-6 6",
  inbox: "M3 13 6 5h12l3 8v6H3zM3 13h5l1.5 2.5h5L16 13h5",
  mail: "M3 6h18v12H3zM3 7l9 6.5L21 7",
  menu: "M4 7h16M4 12h16M4 17h16",
  pause: `${CIRCLE}M10 9v6M14 9v6`,
  play: "M8 5v14l11-7z",
  plus: "M12 5v14M5 12h14",
  question: `${CIRCLE}M9.5 9.5a2.5 2.5 0 1 1 4 2c-1 .7-1.5 1-1.5 2M12 16.5v.1`,
  restore: "M4 5v5h5M4.5 10A8 8 0 1 1 5 16",
  search: "M11 4a7 7 0 1 0 .01 0M16 16l4.5 4.5",
  send: "M12 19V5m-6 6 6-6 6 6",
  settings: "M4 8h9M19 8h1M4 16h1M11 16h9M16 5.5a2.5 2.5 0 1 0 .01 0M8 13.5a2.5 2.5 0 1 0 .01 0",
  shield: "M12 3 5 6v6c0 4 3 7 7 9 4-2 7-5 7-9V6z",
  stop: "M6.5 6.5h11v11h-11z",
  terminal: "m5 7 5 5-5 5M13 17h6",
  theme: `${CIRCLE}M12 3v18M12 8l6-2M12 13l8.5-3M12 18l8.5-3`,
};

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
