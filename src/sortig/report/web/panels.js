// What each panel shows. To add one, write a function and list it at the end.
//
// The function returns null if there is nothing to show. Else it returns a `caption`, and either a `table`
// of `titles` and `rows`, or Plotly's `traces` and `layout`. A `legend` is a list of [name, color].

const RULES = ["ingest", "compress", "chunk", "sort", "merge", "unitigs", "assemble"];
const MOST_STAGES = 12,
  MOST_NAMED_DATASETS = 12,
  LONGEST_TICK = 18;

// "sort: sort/radix" reads better as "sort: radix".
const stageName = (label) => label.replace(/^(\w+): \1\//, "$1: ");
const STUDY_RULES = ["target", "map", "depth", "distances", "seed", "align"];
const ruleColor = (rule) => MORE_COLORS[STUDY_RULES.indexOf(rule)] ?? PALETTE.at(RULES.indexOf(rule));
const stageColor = (label) => ruleColor(label.split(":")[0]);
const tick = (name) => plain(name.length > LONGEST_TICK ? `${name.slice(0, 8)}…${name.slice(-9)}` : name);

function batchPanel() {
  const timed = datasets.filter((dataset) => dataset.seconds).sort((a, b) => b.seconds - a.seconds);
  if (!timed.length) return null;
  const ran = new Set(timed.flatMap((dataset) => Object.keys(dataset.rules)));
  const rules = [...new Set([...RULES, ...ran])].filter((rule) => ran.has(rule));
  const few = timed.length <= MOST_NAMED_DATASETS;
  const [across, along] = few ? ["y", "x"] : ["x", "y"];
  const names = timed.map(({ name }) => plain(name));
  const total = seconds(sum(timed.map((dataset) => dataset.seconds)));
  return {
    caption: `${total} summed over jobs, which may have run side by side. Click a bar or a row to see its dataset.`,
    legend: rules.map((rule) => [rule, ruleColor(rule)]),
    traces: rules.map((rule) => ({
      type: "bar",
      name: plain(rule),
      orientation: few ? "h" : "v",
      marker: { color: ruleColor(rule) },
      [across]: names,
      [along]: timed.map((dataset) => dataset.rules[rule] ?? 0),
      customdata: timed.map((dataset) => datasets.indexOf(dataset)),
      hovertext: names,
      hovertemplate: `%{hovertext}: %{${along}:.2f} s`,
    })),
    layout: {
      barmode: "stack",
      height: few ? 80 + 26 * timed.length : 220,
      [`${along}axis`]: axis("seconds"),
      [`${across}axis`]: axis(few ? "" : "datasets, slowest first", {
        type: "category",
        showticklabels: few,
        showgrid: false,
        tickvals: names,
        ticktext: timed.map(({ name }) => tick(name)),
        ticklabelstandoff: 6,
        autorange: few ? "reversed" : true,
      }),
    },
    onClick: ({ customdata }) => reveal(datasets[customdata]),
  };
}

// A line must not join peaks over the counts that no k-mer has.
const withGaps = (points) =>
  points.flatMap((point, at) => (at && point[0] > 1.5 * points[at - 1][0] + 1 ? [[null, null], point] : [point]));

function spectrumPanel(dataset) {
  const spectrum = dataset.spectrum ?? dataset.assembly_spectrum;
  if (!spectrum) return null;
  const { k, points, estimate } = spectrum;
  const line = { line: { color: BLUE }, hovertemplate: "%{y:,} seen %{x:,} times<extra></extra>" };
  const [xTitle, yTitle] = ["times seen", `distinct ${k}-mers`];
  const logAxes = { xaxis: axis(xTitle, LOG), yaxis: axis(yTitle, LOG) };
  if (!estimate) {
    return {
      caption:
        "No genome size, as no peak is clearly the genome's. " +
        "That is usual for assemblies, mixtures, low or uneven coverage and very deep plasmids.",
      traces: [curve(withGaps(points), { ...line, mode: "lines+markers", marker: { size: 4 } })],
      layout: logAxes,
    };
  }
  const { size, coverage, valley, is_diploid: isDiploid, high_copy: highCopy } = estimate;
  const [errors, genome] = [points.filter(([x]) => x <= valley), points.filter(([x]) => x >= valley)];
  const depth = (x) => `${rounded(x)}×`;
  const marks = [coverage, ...highCopy].map((x) => ({ x, text: depth(x), color: BLUE }));
  const top = 1.15 * largest(genome.map(([, y]) => y));
  const sentences = [
    `Genome size about ${short(size, "bp")}, if the peak at ${depth(coverage)} is its single-copy part.`,
    isDiploid && "The k-mers at half that are taken as heterozygous, so the size is of one haplotype.",
    highCopy.length && `It leaves out the high-copy DNA at ${highCopy.map(depth).join(" and ")}, such as a plasmid.`,
  ];
  return {
    caption: sentences.filter(Boolean).join(" "),
    legend: [
      ["errors", GREY],
      ["genome", BLUE],
    ],
    traces: [
      curve(errors, { ...line, line: { color: GREY }, fill: "tozeroy" }),
      curve(withGaps(genome), { ...line, fill: "tozeroy", fillcolor: `${BLUE}30` }),
    ],
    layout: {
      ...(highCopy.length ? logAxes : { xaxis: axis(xTitle), yaxis: axis(yTitle, { range: [0, top] }) }),
      ...uprights(marks, { log: highCopy.length > 0 }),
    },
  };
}

function contigsPanel(dataset) {
  if (!dataset.contigs) return null;
  const figure = ({ summary }, key) => Number(summary[key]);
  const all = datasets.filter((other) => other.contigs);
  const byN50 = all.toSorted((a, b) => figure(b, "contig_n50") - figure(a, "contig_n50"));
  const colors = [...PALETTE, ...MORE_COLORS];
  const isCrowd = all.length > colors.length;
  // A colour goes with a dataset, whichever is chosen. In a crowd only the two extremes have their own.
  const fixed = isCrowd ? [byN50[0], byN50.at(-1)] : all;
  const named = [...new Set([...fixed, dataset])];
  const colorOf = (member) => colors[named.indexOf(member)];
  const crowd = all.filter((other) => !named.includes(other));
  // One trace for any number of curves, with a gap after each.
  const trace = (members, color, width) =>
    curve(
      members.flatMap(({ contigs }) => [...contigs.slice(1), [null, null]]),
      {
        text: members.flatMap(({ name, contigs }) => contigs.map(() => plain(name))),
        mode: members.some(({ contigs }) => contigs.length === 2) ? "lines+markers" : "lines",
        line: { color, width },
        marker: { size: 2.5 * width },
        hovertemplate: "%{text}: %{y:,} bp in the %{x:,} longest<extra></extra>",
      },
    );
  const counts = all.map(({ contigs }) => contigs.at(-1)[0]);
  // A poor assembly's many contigs would squeeze a good one's into the axis.
  const scale = largest(counts) > 10 * Math.min(...counts) ? LOG : largest(counts) < 6 ? { dtick: 1 } : {};
  const [count, total] = dataset.contigs.at(-1);
  const [n50, longest] = ["contig_n50", "contig_longest"].map((key) => short(figure(dataset, key), "bp"));
  const notes = isCrowd ? [" (highest N50)", " (lowest N50)"] : [];
  return {
    caption:
      `${short(total, "bp")} in ${exact(count)} contig${count === 1 ? "" : "s"}; N50 ${n50}, longest ${longest}.` +
      (all.length > 1 ? ` The thick line is ${dataset.name}.` : ""),
    legend: [
      ...named.map(({ name }, at) => [name + (notes[at] ?? ""), colors[at]]),
      ...(crowd.length ? [[`${crowd.length} more: point at one for its name`, GREY]] : []),
    ],
    traces: [
      ...(crowd.length ? [trace(crowd, GREY, 1)] : []),
      ...named.filter((other) => other !== dataset).map((other) => trace([other], colorOf(other), 1.2)),
      trace([dataset], colorOf(dataset), 4),
    ],
    layout: { xaxis: axis("contigs, longest first", scale), yaxis: axis("bases") },
  };
}

function largestStages(byStage) {
  const all = Object.entries(byStage).filter(([, value]) => value > 0);
  const shown = all.sort(([, a], [, b]) => b - a).slice(0, MOST_STAGES);
  return [shown, shown.length < all.length ? `The largest ${shown.length} of ${all.length} stages` : "Every stage"];
}

function stagesPanel({ stages, seconds: total, host_peaks: hostPeaks, memory: { peaks } }) {
  if (!total) return null;
  const [shown, which] = largestStages(stages);
  const size = (value) => (value ? megabytes(value) : "–");
  const rows = shown.map(([label, time]) => [
    stageName(label),
    { share: time / shown[0][1], color: stageColor(label) },
    `${time.toFixed(2)} s`,
    size(hostPeaks[label]),
    size(peaks[label]),
  ]);
  return {
    caption:
      `${which}; ${seconds(total)} in all. A time leaves out the stages within it. ` +
      `Host memory is the job's peak so far, and ${size(largest(Object.values(hostPeaks)))} at most.`,
    table: { titles: ["Stage", "", "Time", "Host memory", "GPU memory"], rows },
  };
}

function memoryPanel({ memory: { peaks, limit, total } }) {
  const peak = largest(Object.values(peaks));
  if (!peak) return null;
  const [shown, which] = largestStages(peaks);
  const [bound, name] = limit ? [limit, "the gpu_memory limit"] : [total, "the GPU"];
  const rows = shown.map(([label, held]) => [
    stageName(label),
    { share: held / peak, color: stageColor(label) },
    megabytes(held),
    percent(held / bound),
  ]);
  return {
    caption: `${which}. The peak is ${percent(peak / bound)} of ${name}, ${megabytes(bound)}.`,
    table: { titles: ["Stage", "", "Peak", limit ? "Of the limit" : "Of the GPU"], rows },
  };
}

function blocksPanel({ blocks }) {
  if (!blocks.length) return null;
  const shards = new Map(),
    tables = new Map();
  blocks.forEach(([table, shard, items], place) => {
    const name = `${table}, shard ${shard}`;
    const marker = { color: PALETTE[shards.size % PALETTE.length] };
    if (!shards.has(name))
      shards.set(name, { type: "bar", name: plain(name), marker, x: [], y: [], hovertemplate: "%{y:,}" });
    shards.get(name).x.push(place + 1);
    shards.get(name).y.push(items);
    if (!tables.has(table)) tables.set(table, []);
    tables.get(table).push(items);
  });
  const balance = [...tables].map(([table, items]) =>
    items.length === 1
      ? `${table}: one block.`
      : `${table}: ${items.length} blocks, the largest ${rounded((largest(items) * items.length) / (sum(items) || 1))}× the mean.`,
  );
  return {
    caption: balance.join(" "),
    legend: shards.size <= PALETTE.length ? [...shards].map(([name, { marker }]) => [name, marker.color]) : [],
    traces: [...shards.values()],
    layout: {
      barmode: "overlay",
      xaxis: axis("blocks, in key order", {
        showticklabels: false,
        range: [0.4, Math.max(blocks.length, 6) + 0.6],
      }),
      yaxis: axis("substrings"),
    },
  };
}

const RUN_PANELS = [{ id: "batch", title: "Time by rule", make: batchPanel }];
// Each `make` takes the chosen dataset or study, which holds its products' `curves` by their names.
const DATASET_PANELS = [
  { id: "spectrum", title: "k-mer spectrum", make: spectrumPanel },
  { id: "contigs", title: "Cumulative contig length", make: contigsPanel },
  { id: "depth", title: "Depth against GC", make: depthPanel },
  { id: "mapped", title: "Reads on the target", make: mappedPanel },
  { id: "distances", title: "Distances", make: distancesPanel },
  { id: "dots", title: "Dot plot", make: dotPanel },
  { id: "stages", title: "Time and memory by stage", make: stagesPanel },
  { id: "memory", title: "GPU memory by stage", make: memoryPanel },
  { id: "blocks", title: "Block balance", make: blocksPanel },
];
