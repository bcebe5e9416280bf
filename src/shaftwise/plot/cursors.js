// Harmonic and sideband cursors. `layout.meta.spectra` describes each spectrum panel by its x axis:
// the index of its main trace, its bin width in hertz, and its interpolated peak frequencies.
function attachSpectrumCursors(chart) {
  const { spectra, shaftHz } = chart.layout.meta ?? {};
  if (!spectra) return;
  const SNAP_DISTANCE_PX = 8;
  const MAX_HARMONICS = 40;
  const SIDEBAND_COUNT = 5;
  const PROMPTS = {
    harmonics: "Click a peak to mark its harmonics.",
    sidebands: "Click the carrier, then one of its sidebands.",
  };
  const staticShapes = chart.layout.shapes ?? [];
  let cursor = null;

  const controls = document.createElement("div");
  controls.className = "cursor-controls";
  controls.style.cssText = "display:flex;gap:10px;align-items:center;font:13px system-ui,sans-serif";
  controls.innerHTML = `<label>Cursor <select><option value="harmonics">Harmonics</option>
    <option value="sidebands">Sidebands</option></select></label><button>Clear</button><output></output>`;
  chart.before(controls);
  const [modeSelect, clearButton, readout] = controls.querySelectorAll("select, button, output");

  const getAxisUnitsPerHz = (axis) => chart.data[spectra[axis].trace].dx / spectra[axis].stepHz;
  const formatFrequency = (hz) =>
    `${hz.toFixed(2)} Hz, ${(60 * hz).toFixed(0)} CPM` + (shaftHz ? `, ${(hz / shaftHz).toFixed(3)}x` : "");

  // Peaks are sorted by amplitude, so the largest one within the snap distance is chosen.
  function snapToPeak(point, axis) {
    const scale = getAxisUnitsPerHz(axis);
    const getDistancePx = (hz) => Math.abs(point.xaxis.l2p(hz * scale) - point.xaxis.l2p(point.x));
    return spectra[axis].peaksHz.find((hz) => getDistancePx(hz) <= SNAP_DISTANCE_PX) ?? point.x / scale;
  }

  function getCursorFrequencies() {
    const { mode, originHz, spacingHz } = cursor;
    if (mode === "harmonics") return Array.from({ length: MAX_HARMONICS }, (_, index) => (index + 1) * originHz);
    if (!spacingHz) return [originHz];
    return Array.from({ length: 2 * SIDEBAND_COUNT + 1 }, (_, index) => originHz + (index - SIDEBAND_COUNT) * spacingHz);
  }

  function describeCursor() {
    if (!cursor) return PROMPTS[modeSelect.value];
    const origin = formatFrequency(cursor.originHz);
    if (cursor.mode === "harmonics") return `Fundamental: ${origin}`;
    return `Carrier: ${origin}. ` + (cursor.spacingHz ? `Spacing: ${formatFrequency(cursor.spacingHz)}` : "Now click a sideband.");
  }

  function drawCursor() {
    readout.value = describeCursor();
    const lines = (cursor ? getCursorFrequencies() : []).filter((hz) => hz > 0).map((hz) => {
      const x = hz * getAxisUnitsPerHz(cursor.axis);
      return {
        type: "line", name: "cursor", layer: "below", x0: x, x1: x, y0: 0, y1: 1,
        xref: cursor.axis, yref: `${spectra[cursor.axis].yAxis} domain`,
        line: { color: "#009E73", width: hz === cursor.originHz ? 2 : 1, dash: "dash" },
      };
    });
    return Plotly.relayout(chart, { shapes: [...staticShapes, ...lines] });
  }

  chart.on("plotly_click", ({ points: [point] }) => {
    const axis = point.data.xaxis ?? "x";
    if (!(axis in spectra)) return;
    const hz = snapToPeak(point, axis);
    const awaitsSideband = cursor?.mode === "sidebands" && cursor.axis === axis && !cursor.spacingHz;
    cursor = awaitsSideband
      ? { ...cursor, spacingHz: Math.abs(hz - cursor.originHz) }
      : { mode: modeSelect.value, axis, originHz: hz };
    drawCursor();
  });
  // A switch of the frequency unit rescales the axis.
  chart.on("plotly_update", drawCursor);
  modeSelect.onchange = clearButton.onclick = () => {
    cursor = null;
    drawCursor();
  };
  readout.value = describeCursor();
}
