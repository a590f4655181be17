// The interactive canvas: pan, zoom, selection and export. `onSelect` receives the clicked node, or else null
// and the clicked edge, if there is one.
function createGraph(name, onSelect) {
  const canvas = getElement("graph");
  const canvasSelection = d3.select(canvas);
  let [width, height] = [canvas.clientWidth, canvas.clientHeight];
  let scene = null;
  let fittedNodes = null; // The view is refitted to these nodes on a resize, until the user pans or zooms.
  let isRedrawPending = false;
  let isMoving = false;

  const getCamera = () => ({ ...d3.zoomTransform(canvas), width, height });

  function redraw() {
    if (isRedrawPending) return;
    isRedrawPending = true;
    requestAnimationFrame(() => {
      isRedrawPending = false;
      drawScene(
        createCanvasRenderer(canvas, width, height, devicePixelRatio),
        scene,
        getCamera(),
        isMoving && scene.edges.length > 3000,
      );
    });
  }

  // A wheel event with no modifier and a one-finger touch are ignored, so that they scroll the page.
  const isZoomGesture = (event) =>
    event.type === "wheel" ? event.ctrlKey || event.metaKey : event.touches ? event.touches.length > 1 : !event.button;
  const zoom = d3
    .zoom()
    .scaleExtent([0.05, 400])
    .clickDistance(4)
    .filter(isZoomGesture)
    .wheelDelta(
      (event) => -Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / (event.deltaMode ? 5 : 50), 0.5),
    )
    .on("zoom", ({ sourceEvent }) => {
      if (sourceEvent) [fittedNodes, isMoving] = [null, true];
      redraw();
    })
    .on("end", () => {
      isMoving = false;
      redraw();
    });
  canvasSelection.call(zoom).on("dblclick.zoom", null);

  function changeView(operation, ...parameters) {
    fittedNodes = null;
    operation(canvasSelection, ...parameters);
  }

  function fitToNodes(nodes) {
    if (!nodes.length) return;
    fittedNodes = nodes;
    const getExtent = (axis) => [
      -findMaximum(nodes.map((node) => -node[axis])),
      findMaximum(nodes.map((node) => node[axis])),
    ];
    const [[left, right], [top, bottom]] = [getExtent("x"), getExtent("y")];
    const k = Math.min((0.88 * width) / (right - left + 1), (0.92 * height) / (bottom - top + 1), 90);
    const centred = d3.zoomIdentity.translate(width / 2, height / 2).scale(k);
    zoom.transform(canvasSelection, centred.translate(-(left + right) / 2, -(top + bottom) / 2));
  }

  new ResizeObserver(() => {
    const [widthChange, heightChange] = [canvas.clientWidth - width, canvas.clientHeight - height];
    if (!widthChange && !heightChange) return;
    [width, height] = [width + widthChange, height + heightChange];
    const { k } = getCamera();
    if (fittedNodes) fitToNodes(fittedNodes);
    else zoom.translateBy(canvasSelection, widthChange / 2 / k, heightChange / 2 / k);
  }).observe(canvas);

  function findNearestNode({ offsetX, offsetY, pointerType }) {
    let [nearest, minDistance] = [null, pointerType === "touch" ? 16 : 6];
    for (const { node, x, y, r } of projectNodes(scene, getCamera())) {
      const distance = Math.hypot(x - offsetX, y - offsetY) - r;
      if (distance < minDistance) [nearest, minDistance] = [node, distance];
    }
    return nearest;
  }

  function findNearestEdge({ offsetX, offsetY, pointerType }) {
    const { x, y, k } = getCamera();
    const [u, v] = [(offsetX - x) / k, (offsetY - y) / k];
    let [nearest, minDistance] = [null, (pointerType === "touch" ? 12 : 5) / k];
    for (const edge of scene.edges) {
      const { source: a, target: b } = edge;
      const [dx, dy] = [b.x - a.x, b.y - a.y];
      const fraction = Math.min(Math.max(((u - a.x) * dx + (v - a.y) * dy) / (dx * dx + dy * dy), 0), 1);
      const distance = Math.hypot(a.x + fraction * dx - u, a.y + fraction * dy - v);
      if (distance < minDistance) [nearest, minDistance] = [edge, distance];
    }
    return nearest;
  }

  canvas.onclick = (event) => {
    const node = findNearestNode(event);
    onSelect(node, node ? null : findNearestEdge(event));
  };
  canvas.onmousemove = (event) => {
    const node = event.buttons ? null : findNearestNode(event);
    canvas.title = node?.label ?? "";
    canvas.style.cursor = node ? "pointer" : "";
  };

  const createZoomHandler = (factor) => () => changeView(zoom.scaleBy, factor);
  const createPanHandler = (dx, dy) => () =>
    changeView(zoom.translateBy, (60 * dx) / getCamera().k, (60 * dy) / getCamera().k);
  const keyHandlers = {
    ArrowLeft: createPanHandler(1, 0),
    ArrowRight: createPanHandler(-1, 0),
    ArrowUp: createPanHandler(0, 1),
    ArrowDown: createPanHandler(0, -1),
    "+": createZoomHandler(1.5),
    "=": createZoomHandler(1.5),
    "-": createZoomHandler(1 / 1.5),
    Escape: () => onSelect(null),
  };
  canvas.onkeydown = (event) => {
    if (!keyHandlers[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keyHandlers[event.key]();
  };
  getElement("zoom-in").onclick = keyHandlers["+"];
  getElement("zoom-out").onclick = keyHandlers["-"];
  getElement("save-svg").onclick = () => saveSvg(name, scene, getCamera());
  getElement("save-png").onclick = () => savePng(name, scene, getCamera());

  function createLegendEntry({ text, colour, isLine, onclick }) {
    const swatch = createElement("span", { className: isLine ? "swatch line" : "swatch" });
    swatch.style.background = colour;
    return createElement("span", {}, swatch, onclick ? createLink(text, onclick) : text);
  }

  return {
    show(newScene) {
      scene = styleScene(newScene);
      const createLegendGroup = ({ title, entries }) =>
        createElement("div", { className: "chips" }, createElement("b", {}, title), ...entries.map(createLegendEntry));
      getElement("legend").replaceChildren(...scene.legend.map(createLegendGroup));
      getElement("graph-caption").textContent = scene.caption;
      redraw();
    },
    fitToNodes,
    fitToSelection: () => fitToNodes([...scene.focus]),
    getMarkers: () => projectNodes(scene, getCamera()),
  };
}
