// The charts of the whole network. The filters do not apply to them.
function showCharts() {
  const { palette, positive } = data.colours;
  const path = decodeTable(data.path).map((row) => ({ x: row.alpha, y: row.n_edges }));
  const ringStyle = { pointRadius: 8, pointHoverRadius: 8, borderWidth: 2, backgroundColor: "transparent" };
  drawChart(
    "path",
    [createSeries(palette[0], path), createSeries(positive, [{ x: data.alpha, y: data.nEdges }], ringStyle)],
    createAxis("Penalty, alpha"),
    createAxis("Edges", "linear", { beginAtZero: true, ticks: { precision: 0 } }),
  );

  const hubs = decodeTable(data.hubIntervals);
  const createIntervalSeries = (hub, y) =>
    createSeries(
      palette[0],
      [hub.rank_low, hub.hub_rank, hub.rank_high].map((x) => ({ x, y })),
      { pointRadius: [0, 3.5, 0] },
    );
  drawChart(
    "ranks",
    hubs.map(createIntervalSeries),
    createAxis("Hub rank", "logarithmic", { min: 1 }),
    createAxis("", "linear", {
      reverse: true,
      min: -0.5,
      max: hubs.length - 0.5,
      afterBuildTicks: (scale) => (scale.ticks = hubs.map((_, value) => ({ value }))),
      ticks: { autoSkip: false, callback: (y) => hubs[y].label },
    }),
  );

  const getDegreePoints = (column) =>
    decodeTable(data.degrees).flatMap((row) => (row[column] ? { x: row.degree, y: row[column] } : []));
  drawChart(
    "degrees",
    [
      createSeries(palette[0], getDegreePoints("observed"), { showLine: false, pointRadius: 2.5 }),
      createSeries(positive, getDegreePoints("fitted"), { pointRadius: 0 }),
    ],
    createAxis("Degree", "logarithmic", { min: 1 }),
    createAxis("Share with this degree or more", "logarithmic", { max: 1 }),
  );
}
