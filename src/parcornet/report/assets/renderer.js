// Draws a scene through a canvas or SVG renderer, so that the screen, the PNG and the SVG are the same.
//
// A scene has:
//   nodes     in order of label priority, each with x, y, label, shortLabel, colour, module and `weight` (its size)
//   edges     each with source, target, colour and `strength` from 0 to 1
//   selected  a node or null
//   labelAll  whether every node must have a label
//   legend    groups of { title, entries }, each entry with text, colour, and optionally `isLine` and `onclick`
//   caption   the text below the graph
// A camera has a width and a height in pixels, and maps the point (u, v) to (x + k u, y + k v).

const FONT_FAMILY = "Arial, Helvetica, sans-serif"; // Common fonts, so that other programs render exports the same.
const TEXT_COLOUR = "#11161b";
const LABEL_STYLE = { size: 12, bold: true, halo: true };
const SELECTED_LABEL_STYLE = { ...LABEL_STYLE, size: 15 };
const MAX_LABELS = 150;

// Precomputes the styles that do not depend on the camera.
function styleScene(scene) {
  const { nodes, edges, selected } = scene;
  const maxWeight = findMaximum(
    nodes.map((node) => node.weight),
    12,
  );
  const sizeScale = scene.labelAll ? 0.6 : 1;
  const getNodeSize = (node) => sizeScale * (0.15 + 0.42 * Math.sqrt(node.weight / maxWeight));
  const incidentEdges = edges.filter((edge) => edge.source === selected || edge.target === selected);
  const focus = new Set(selected ? [selected, ...incidentEdges.flatMap((edge) => [edge.source, edge.target])] : []);

  // Edges are batched by colour, width and opacity, so that 20,000 of them need few changes of the canvas state.
  const batches = new Map();
  const sparsity = Math.min(1, 700 / edges.length);
  for (const edge of edges) {
    const level = Math.round(6 * edge.strength ** 0.75);
    const isIncident = edge.source === selected || edge.target === selected;
    const moduleFactor = edge.source.module === edge.target.module ? 1 : 0.08 + 0.6 * sparsity;
    const baseOpacity = Math.min(0.9, (0.3 + 0.4 * Math.sqrt(sparsity) + 0.1 * level) * moduleFactor);
    const opacity = isIncident ? 1 : selected ? Math.min(baseOpacity, 0.08) : baseOpacity;
    const width = 0.5 + 0.4 * level + 0.6 * isIncident;
    const batchKey = `${edge.colour} ${width} ${opacity}`;
    if (!batches.has(batchKey)) batches.set(batchKey, { colour: edge.colour, opacity, width, edges: [] });
    batches.get(batchKey).edges.push(edge);
  }
  return { ...scene, getNodeSize, focus, edgeBatches: [...batches.values()].sort((a, b) => a.opacity - b.opacity) };
}

// Returns a marker, with the position and radius in pixels, for each node in the viewport.
function projectNodes(scene, { x, y, k, width, height }) {
  const getRadius = (size) => Math.min(Math.max(size * k, scene.nodes.length > 1000 ? 0.9 : 2.2), 4 + 14 * size);
  return scene.nodes
    .map((node) => ({ node, x: x + k * node.x, y: y + k * node.y, r: getRadius(scene.getNodeSize(node)) }))
    .filter((marker) => marker.x > 0 && marker.y > 0 && marker.x < width && marker.y < height);
}

// With `lowDetail`, which is used while a large graph moves, lines are one pixel wide and the faintest are omitted.
function drawScene(renderer, scene, camera, lowDetail = false) {
  const { x, y, k, width, height } = camera;
  const widthScale = Math.min(Math.max(k / 14, scene.edges.length > 1000 ? 0.45 : 0.8), 2);
  const intersectsViewport = ([a, b, c, d]) =>
    (a > 0 || c > 0) && (b > 0 || d > 0) && (a < width || c < width) && (b < height || d < height);
  for (const { edges, colour, opacity, width: lineWidth } of scene.edgeBatches) {
    if (lowDetail && opacity < 0.25) continue;
    const segments = edges.map(({ source: a, target: b }) => [x + k * a.x, y + k * a.y, x + k * b.x, y + k * b.y]);
    renderer.drawLines(segments.filter(intersectsViewport), {
      colour,
      opacity,
      width: lowDetail ? 1 / devicePixelRatio : lineWidth * widthScale,
    });
  }

  const markers = projectNodes(scene, camera);
  for (const marker of markers.toReversed()) {
    const opacity = !scene.selected || scene.focus.has(marker.node) ? 1 : 0.2;
    renderer.drawDisc(marker, { colour: marker.node.colour, opacity, asSquare: lowDetail && markers.length > 3000 });
  }
  const selectedMarker = markers.find((marker) => marker.node === scene.selected);
  if (selectedMarker) renderer.drawRing({ ...selectedMarker, r: (selectedMarker.r += 4) }, 2);

  const focusMarkers = markers.filter((marker) => scene.focus.has(marker.node) && marker !== selectedMarker);
  const otherMarkers = markers.filter((marker) => !scene.focus.has(marker.node));
  const labelCount = otherMarkers.length <= MAX_LABELS ? MAX_LABELS : (width * height) / 30_000;
  const extraMarkers = scene.labelAll ? otherMarkers : scene.selected ? [] : otherMarkers.slice(0, labelCount);
  const labelledMarkers = [...(selectedMarker ? [selectedMarker] : []), ...focusMarkers, ...extraMarkers].slice(
    0,
    MAX_LABELS,
  );
  drawLabels(renderer, labelledMarkers, camera, scene);
}

// Each label takes the first free position around its node, further away with a leader line if necessary.
// A label with no free position is omitted, unless `labelAll` is set or its node is selected.
function drawLabels(renderer, markers, { width, height }, { labelAll, selected }) {
  const occupiedBoxes = markers.map(({ x, y, r }) => ({ x: x - r, y: y - r, w: 2 * r, h: 2 * r }));
  const isInViewport = ({ x, y, w, h }) => x >= 0 && y >= 0 && x + w <= width && y + h <= height;
  const areDisjoint = (a, b) => a.x + a.w + 1 < b.x || b.x + b.w + 1 < a.x || a.y + a.h < b.y || b.y + b.h < a.y;
  const directions = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]]; // prettier-ignore
  for (const marker of markers) {
    const style = marker.node === selected ? SELECTED_LABEL_STYLE : LABEL_STYLE;
    const isRequired = labelAll || marker.node === selected;
    const [w, h] = [measureTextWidth(marker.node.shortLabel, style), style.size + 1];
    const distances = isRequired ? [0, 14, 28, 42, 60, 80, 105] : markers.length <= 40 ? [0, 14, 28] : [0];
    const boxes = distances.flatMap((distance) =>
      directions.map(([dx, dy]) => {
        const gap = marker.r + 2 + distance;
        return { x: marker.x + dx * (gap + w / 2) - w / 2, y: marker.y + dy * (gap + h / 2) - h / 2, w, h, distance };
      }),
    );
    const freeBox = boxes.find((box) => isInViewport(box) && occupiedBoxes.every((other) => areDisjoint(box, other)));
    const box = freeBox ?? (isRequired ? (boxes.find(isInViewport) ?? boxes[0]) : null);
    if (!box) continue;
    occupiedBoxes.push(box);
    if (!isRequired) renderer.drawRing(marker, 1); // Identifies the labelled node among unlabelled ones.
    if (box.distance) {
      const end = [Math.min(Math.max(marker.x, box.x), box.x + w), Math.min(Math.max(marker.y, box.y), box.y + h)];
      renderer.drawLines([[marker.x, marker.y, ...end]], { colour: TEXT_COLOUR, opacity: 0.7, width: 0.7 });
    }
    renderer.drawText(marker.node.shortLabel, box.x, box.y + h - 2, style);
  }
}

const formatCssFont = ({ size, bold }) => `${bold ? "bold " : ""}${size}px ${FONT_FAMILY}`;
const measuringContext = document.createElement("canvas").getContext("2d");

function measureTextWidth(text, style) {
  measuringContext.font = formatCssFont(style);
  return measuringContext.measureText(text).width;
}

// Resizes and clears the canvas. `scale` is the number of device pixels per scene pixel.
function createCanvasRenderer(canvas, width, height, scale) {
  Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
  const context = canvas.getContext("2d");
  const setStyle = (style) => Object.assign(context, style);
  function traceCircle({ x, y, r }) {
    context.beginPath();
    context.arc(x, y, r, 0, 2 * Math.PI);
  }
  const renderer = {
    fillBackground(top) {
      setStyle({ fillStyle: "#fff", globalAlpha: 1 });
      context.fillRect(0, top, width, height - top);
    },
    drawLines(segments, { colour, opacity, width: lineWidth }) {
      setStyle({ strokeStyle: colour, globalAlpha: opacity, lineWidth });
      for (const [a, b, c, d] of segments) {
        context.beginPath(); // One long path is far slower to stroke.
        context.moveTo(a, b);
        context.lineTo(c, d);
        context.stroke();
      }
    },
    drawDisc({ x, y, r }, { colour, opacity, asSquare }) {
      context.fillStyle = colour;
      context.globalAlpha = opacity;
      if (asSquare || r * scale < 1.6) return context.fillRect(x - r, y - r, 2 * r, 2 * r);
      traceCircle({ x, y, r });
      context.fill();
    },
    drawRing(marker, lineWidth) {
      setStyle({ strokeStyle: TEXT_COLOUR, globalAlpha: 1, lineWidth });
      traceCircle(marker);
      context.stroke();
    },
    drawText(text, x, y, style) {
      setStyle({
        font: formatCssFont(style),
        globalAlpha: 1,
        fillStyle: TEXT_COLOUR,
        strokeStyle: "#fff",
        lineWidth: 3.5,
        lineJoin: "round",
      });
      if (style.halo) context.strokeText(text, x, y);
      context.fillText(text, x, y);
    },
  };
  context.scale(scale, scale);
  renderer.fillBackground(0);
  return renderer;
}
