// Line charts, drawn by Chart.js.

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: "#56606b" });
Chart.defaults.font.family = "system-ui, sans-serif";

// A logarithmic axis has ticks at 1, 2 and 5 times each power of ten, or only at the powers if its range exceeds 300.
function createAxis(text, type = "linear", options = {}) {
  const setLogTicks = (scale) => {
    const mantissas = scale.max / scale.min > 300 ? [1] : [1, 2, 5];
    const powers = Array.from({ length: 20 }, (_, k) => k - 10);
    const values = powers.flatMap((power) => mantissas.map((mantissa) => Number(`${mantissa}e${power}`)));
    scale.ticks = values.filter((value) => value >= scale.min && value <= scale.max).map((value) => ({ value }));
  };
  const logarithmic =
    type === "logarithmic"
      ? {
          afterBuildTicks: setLogTicks,
          ticks: { callback: (value) => value.toLocaleString("en", { maximumSignificantDigits: 2 }) },
        }
      : {};
  return { type, title: { display: Boolean(text), text }, grid: { color: "#eef1f4" }, ...logarithmic, ...options };
}

function drawChart(id, datasets, x, y) {
  if (getElement(id))
    new Chart(getElement(id), {
      type: "scatter",
      data: { datasets },
      options: { scales: { x, y }, plugins: { legend: { display: false } } },
    });
}

const createSeries = (colour, points, options = {}) => ({
  data: points,
  showLine: true,
  borderWidth: 1.8,
  borderColor: colour,
  backgroundColor: colour,
  clip: false,
  ...options,
});
