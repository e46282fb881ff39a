// A chart is drawn when it nears the screen, so that a page with hundreds of them opens at once.
const axis = { automargin: true, gridcolor: "rgba(130,145,165,0.2)", zeroline: false, ticklabelstandoff: 4 };
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#737f8f" },
    margin: { l: 8, r: 12, t: 6, b: 8 },
    showlegend: false,
    hoverlabel: { bgcolor: "#fff", font: { color: "#1b2430" } },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must be able to scroll past a chart
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    xaxis: { ...axis, hoverformat: "%a %Y-%m-%d %H:%M", showline: true, linecolor: "rgba(130,145,165,0.5)" },
    yaxis: { ...axis, hoverformat: "%a %Y-%m-%d %H:%M", fixedrange: true },
  },
};

function draw(chart) {
  const source = chart.querySelector("script");
  if (!source) return;
  source.remove();
  const { data, layout } = JSON.parse(source.textContent);
  Plotly.newPlot(chart, data, { ...layout, template }, { responsive: true, displayModeBar: false, showTips: false });
}

const charts = [...document.querySelectorAll(".chart")];
const near = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "400px" },
);
charts.forEach((chart) => near.observe(chart));
addEventListener("beforeprint", () => {
  document.querySelectorAll("#monthly details").forEach((folded) => (folded.open = true));
  charts.filter((chart) => !chart.closest("details:not([open])")).forEach(draw);
});
