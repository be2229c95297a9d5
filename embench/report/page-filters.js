// Which items an address asks for, and in what order. `view` holds the section's data, the state and the protocol.
const SCORED = ["right", "partly right", "wrong"];

const plainText = text => text.toLowerCase().replace(/\s+/g, " ");
const replyText = reading => (reading.pieces ?? []).map(([text]) => text).join("");
const mean = values => values.reduce((sum, value) => sum + value, 0) / values.length;
const isNumber = value => typeof value === "number";

// Words, and phrases in straight or curly quotes. A quote that is still open runs to the end.
function searchTerms(query) {
  const terms = plainText(query).matchAll(/["“„]([^"“”]*)["“”]?|\S+/g);
  return [...terms].map(([word, phrase]) => phrase ?? word).filter(Boolean);
}

function searchText(item) {
  const answers = item.answers.filter(Boolean);
  const said = answers.flatMap(answer => [answer.error, ...answer.readings.flatMap(each => [replyText(each), each.reasoning])]);
  const texts = [item.id, item.task, item.question, ...Object.values(item.options ?? {}), ...said];
  return texts.filter(Boolean).map(plainText).join("\n");
}

// The answers of the run that the address names in `by`, or else of all the runs.
function chosenAnswers(item, { state }) {
  return (state.by ? [item.answers[state.by - 1]] : item.answers).filter(Boolean);
}

function matches(item, view, terms) {
  const { state } = view;
  const outcomes = item.answers.map(answer => answer?.[view.protocol].outcome);
  const answers = chosenAnswers(item, view);
  if (state.item && item.id !== state.item) return false;
  if (state.task && item.task !== state.task && !item.scopes.includes(state.task)) return false;
  if (outcomes.some((outcome, place) => (state[`outcome${place + 1}`] || outcome) !== outcome)) return false;
  if (state.reply && !answers.some(answer => answer.status === state.reply)) return false;
  if (state.differ && new Set(outcomes.filter(outcome => SCORED.includes(outcome))).size < 2) return false;
  if (state.disagree && !answers.some(answer => answer.disagree)) return false;
  return terms.every(term => (item.searchText ??= searchText(item)).includes(term));
}

// A number by which the item is sorted, the least first. It is NaN if the item has nothing to be sorted by.
function sortKey(item, view) {
  const { sort } = view.state;
  const answers = chosenAnswers(item, view);
  const qualities = among => among.map(answer => answer?.[view.protocol].quality).filter(isNumber);
  if (sort === "worst") return mean(qualities(answers));
  if (sort === "best") return -mean(qualities(answers));
  if (sort === "length") return -mean(answers.flatMap(answer => answer.readings.map(each => each.length ?? 0)));
  if (sort === "protocols") {
    const scored = answers.filter(answer => answer.status !== "failed");
    return -mean(scored.map(answer => Math.abs(answer.official.quality - answer.careful.quality)));
  }
  if (sort === "runs") {
    const all = qualities(item.answers);
    return all.length > 1 ? Math.min(...all) - Math.max(...all) : NaN;
  }
  const metric = view.metrics.find(each => sort === `metric:${each.name}`);
  const values = answers.map(answer => answer[view.protocol].values[metric.name]).filter(isNumber);
  return metric.higherIsBetter ? mean(values) : -mean(values);
}

function chosenItems(view) {
  const terms = searchTerms(view.state.q ?? "");
  const matching = view.items.filter(item => matches(item, view, terms));
  if (!view.state.sort) return matching;
  const keyed = matching.map(item => ({ item, key: sortKey(item, view) }));
  const sortable = keyed.filter(({ key }) => !Number.isNaN(key)).sort((a, b) => a.key - b.key);
  return [...sortable, ...keyed.filter(({ key }) => Number.isNaN(key))].map(({ item }) => item);
}

// For each two runs, a link to the items that the one has right and the other wrong.
function contrastTable(view) {
  function cell(right, wrong) {
    if (right === wrong) return make("td", {});
    const outcome = (item, place) => item.answers[place]?.[view.protocol].outcome;
    const items = view.items.filter(item => outcome(item, right) === "right" && outcome(item, wrong) === "wrong");
    const filters = { [`outcome${right + 1}`]: "right", [`outcome${wrong + 1}`]: "wrong" };
    const href = addressOf({ tab: view.name, protocol: view.state.protocol, ...filters });
    const label = `${view.runs[right].label} right, ${view.runs[wrong].label} wrong: ${counted(items.length, "item")}`;
    return make("td", {}, make("a", { href, "aria-label": label }, counted(items.length, "item")));
  }

  const heading = (run, outcome) => make("th", { class: `run ${run.colour}` }, `${run.label} ${outcome}`);
  return make("table", { class: "plain" },
    make("thead", {}, make("tr", {}, make("th", {}, `By the ${view.protocol} rule`), view.runs.map(run => heading(run, "wrong")))),
    make("tbody", {}, view.runs.map((run, right) => (
      make("tr", { class: "first" }, heading(run, "right"), view.runs.map((_, wrong) => cell(right, wrong)))))));
}
