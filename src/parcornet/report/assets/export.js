// Export of the current view as SVG or PNG, with its legend and caption below it.

const FIGURE_WIDTH = 900;
const PNG_SCALE = 4; // 3,600 pixels wide, which is 500 dpi at the width of a page.
const CAPTION_STYLE = { size: 13 };
const [MARGIN, LINE_HEIGHT, SWATCH_WIDTH] = [16, 20, 20];

function saveSvg(name, scene, camera) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  drawFigure(scene, camera, (width, height) => createSvgRenderer(svg, width, height));
  saveFile(`${name}.svg`, new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
}

function savePng(name, scene, camera) {
  const canvas = createElement("canvas");
  drawFigure(scene, camera, (width, height) => createCanvasRenderer(canvas, width, height, PNG_SCALE));
  canvas.toBlob((blob) => saveFile(`${name}.png`, blob));
}

function drawFigure(scene, { x, y, k, width, height }, createRenderer) {
  const scale = FIGURE_WIDTH / width; // The exported width does not depend on the viewport.
  const camera = { x: x * scale, y: y * scale, k: k * scale, width: FIGURE_WIDTH, height: Math.round(height * scale) };
  const paragraphs = [
    ...scene.legend.map(({ title, entries }) => [{ text: title, bold: true }, ...entries]),
    scene.caption.split(" ").map((text) => ({ text, isWord: true })),
  ];
  const spans = wrapParagraphs(paragraphs, camera.height + LINE_HEIGHT);
  const renderer = createRenderer(FIGURE_WIDTH, spans.at(-1).y + MARGIN);
  drawScene(renderer, scene, camera);
  renderer.fillBackground(camera.height);
  for (const { text, colour, isLine, bold, x: left, y: baseline } of spans) {
    if (isLine)
      renderer.drawLines([[left, baseline - 4, left + SWATCH_WIDTH - 5, baseline - 4]], {
        colour,
        opacity: 1,
        width: 3,
      });
    else if (colour) renderer.drawDisc({ x: left + 9, y: baseline - 4, r: 5.5 }, { colour, opacity: 1 });
    renderer.drawText(text, left + (colour ? SWATCH_WIDTH : 0), baseline, { ...CAPTION_STYLE, bold });
  }
}

// Returns the paragraphs' spans with positions, wrapped to the figure's width. The words of a line merge into one span.
function wrapParagraphs(paragraphs, top) {
  const positionedSpans = [];
  let y = top;
  for (const spans of paragraphs) {
    let x = MARGIN;
    for (const span of spans) {
      const width =
        measureTextWidth(span.text, { ...CAPTION_STYLE, bold: span.bold }) + (span.colour ? SWATCH_WIDTH : 0);
      if (x > MARGIN && x + width > FIGURE_WIDTH - MARGIN) [x, y] = [MARGIN, y + LINE_HEIGHT];
      if (span.isWord && x > MARGIN) positionedSpans.at(-1).text += ` ${span.text}`;
      else positionedSpans.push({ ...span, x, y });
      x += width + (span.isWord ? 4 : 12);
    }
    y += LINE_HEIGHT;
  }
  return positionedSpans;
}

// Text is written as <text> elements, so that a vector editor can change it.
function createSvgRenderer(svg, width, height) {
  const roundNumber = (value) => (typeof value === "number" ? Math.round(100 * value) / 100 : value);
  function setAttributes(target, attributes) {
    for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, roundNumber(value));
    return target;
  }
  const appendElement = (tag, attributes, parent = svg) =>
    parent.appendChild(setAttributes(document.createElementNS(svg.namespaceURI, tag), attributes));
  const renderer = {
    fillBackground: (top) => appendElement("rect", { y: top, width, height: height - top, fill: "#fff" }),
    drawLines(segments, { colour, opacity, width: lineWidth }) {
      const group = appendElement("g", { stroke: colour, "stroke-opacity": opacity, "stroke-width": lineWidth });
      for (const [x1, y1, x2, y2] of segments) appendElement("line", { x1, y1, x2, y2 }, group);
    },
    drawDisc: ({ x, y, r }, { colour, opacity }) =>
      appendElement("circle", { cx: x, cy: y, r, fill: colour, "fill-opacity": opacity }),
    drawRing: ({ x, y, r }, lineWidth) =>
      appendElement("circle", { cx: x, cy: y, r, fill: "none", stroke: TEXT_COLOUR, "stroke-width": lineWidth }),
    drawText(text, x, y, { size, bold, halo }) {
      const font = { x, y, "font-size": size, "font-weight": bold ? "bold" : "normal" };
      const validText = text.replace(/[\p{Cc}\ufffe\uffff]/gu, " "); // XML forbids these characters.
      if (halo)
        appendElement("text", { ...font, stroke: "#fff", "stroke-width": 3.5, "stroke-linejoin": "round" }).append(
          validText,
        );
      appendElement("text", { ...font, fill: TEXT_COLOUR }).append(validText);
    },
  };
  setAttributes(svg, { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT_FAMILY });
  renderer.fillBackground(0);
  return renderer;
}
