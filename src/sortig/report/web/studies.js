// The panels of a study. `panels.js` says what such a function returns.

const MOST_LABELLED_MEMBERS = 30;

function depthPanel({ depth_against_gc: all }) {
  const points = (all ?? []).filter(([, depth]) => depth > 0);
  if (!points.length) return null;
  const longest = largest(points.map(([, , length]) => length));
  const hidden = all.length - points.length;
  return {
    caption:
      `${exact(points.length)} of the target's contigs, chosen and sized by length. A cloud is often one genome.` +
      (hidden ? ` No read maps to ${exact(hidden)} more.` : ""),
    traces: [
      curve(points, {
        // As percentages, so that Plotly gives a narrow range's ticks enough decimals.
        x: points.map(([gc]) => 100 * gc),
        mode: "markers",
        customdata: points.map(([, , length]) => length),
        marker: {
          color: BLUE,
          opacity: 0.45,
          line: { width: 0 },
          size: points.map(([, , length]) => 4 + 12 * Math.sqrt(length / longest)),
        },
        hovertemplate: "%{customdata:,} bp, GC %{x:.1f}%, depth %{y:,}<extra></extra>",
      }),
    ],
    layout: {
      xaxis: axis("GC", { ticksuffix: "%", rangemode: "normal" }),
      yaxis: axis("depth in all samples", { type: "log", minorloglabels: "complete" }),
    },
  };
}

function mappedPanel({ mapped_reads: samples }) {
  if (!samples) return null;
  const shares = samples.map(([name, reads, mapped]) => [name, reads, mapped / (reads || 1)]);
  return {
    caption: "The share of each sample's reads that align to the target, lowest first.",
    table: {
      titles: ["Sample", "", "Mapped", "Reads"],
      rows: shares
        .sort(([, , a], [, , b]) => a - b)
        .map(([name, reads, share]) => [name, { share, color: BLUE }, reads ? percent(share) : "–", short(reads)]),
    },
  };
}

function distancesPanel({ distance_matrix: matrix }) {
  if (!matrix) return null;
  const { members, names, cells } = matrix;
  const labels = names.map(plain);
  const side = (more) =>
    axis("", {
      type: "category",
      showgrid: false,
      ticks: "",
      showticklabels: names.length <= MOST_LABELLED_MEMBERS,
      tickvals: labels,
      ticktext: names.map(tick),
      ...more,
    });
  return {
    caption:
      "Bray–Curtis dissimilarity of k-mer counts: dark is alike. Each dataset is followed by its nearest." +
      (members > names.length ? ` These are the first ${names.length} of ${exact(members)}.` : ""),
    traces: [
      {
        type: "heatmap",
        x: labels,
        y: labels,
        z: cells.map((row) => row.map(([distance]) => distance)),
        customdata: cells.map((row) => row.map(([, ani]) => ani)),
        zmin: 0,
        zmax: 1,
        colorscale: [
          [0, "#123a6b"],
          [0.5, "#6fa3dc"],
          [1, "#f5f8fc"],
        ],
        colorbar: { thickness: 10, outlinewidth: 0 },
        hovertemplate: "%{y} and %{x}<br>Bray–Curtis %{z}, ANI %{customdata:.2%}<extra></extra>",
      },
    ],
    layout: { height: names.length > 10 ? 520 : 280, xaxis: side(), yaxis: side({ autorange: "reversed" }) },
  };
}

function dotPanel({ dot_plots: queries }) {
  if (!queries) return null;
  const alone = queries.length === 1;
  const trace = (name, lines, color) => ({
    name: plain(name),
    x: lines.flatMap(([start, end]) => [start, end, null]),
    y: lines.flatMap(([, , start, end]) => [start, end, null]),
    mode: "lines+markers",
    line: { color, width: 2 },
    marker: { color, size: 2 },
    hovertemplate: "target %{x:,}, query %{y:,}<extra>%{fullData.name}</extra>",
  });
  const strand = (forward) => queries[0].lines.filter(([, , start, end]) => start < end === forward);
  const groups = alone
    ? [
        ["forward", strand(true)],
        ["reverse", strand(false)],
      ]
    : queries.map(({ name, lines }) => [name, lines]);
  // Several records are labelled at their starts, which the grid then marks.
  const side = (title, { size, records }) =>
    axis(title, {
      range: [0, size],
      ...(records.length > 1 && {
        tickvals: records.map(([, start]) => start),
        ticktext: records.map(([name]) => tick(name)),
      }),
    });
  const [drawn, all] = [({ lines }) => lines.length, ({ alignments }) => alignments].map((count) =>
    sum(queries.map(count)),
  );
  const longest = { size: largest(queries.map(({ query }) => query.size)), records: [] };
  return {
    caption:
      (drawn < all ? `The best ${exact(drawn)} of ${exact(all)} alignments` : "Every alignment") +
      ` of ${alone ? queries[0].name : `the first ${queries.length} queries`}, with each genome's records end to end.`,
    legend: groups.map(([name], number) => [name, PALETTE[number]]),
    traces: groups.map(([name, lines], number) => trace(name, lines, PALETTE[number])),
    layout: {
      height: 420,
      xaxis: side(`${plain(queries[0].target.name ?? "")} (target)`, queries[0].target),
      yaxis: alone ? side(`${plain(queries[0].name)} (query)`, queries[0].query) : side("queries", longest),
    },
  };
}
