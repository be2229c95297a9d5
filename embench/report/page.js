// Sets up the tabs and the controls, and draws the page from its address.
const PAGE_SIZE = 40;
// A report of more benchmarks than this opens on its overview.
const FEW_BENCHMARKS = 4;
const tabs = [...document.querySelectorAll("nav button")];
const panes = [...document.querySelectorAll("main > section")];
const unknownTab = document.querySelector(".unknown-tab");
// Each benchmark's list of items, made when its tab is first shown.
const lists = new Map();
// Where each tab was when it was left.
const lastStates = new Map();

class ItemList {
  constructor(pane, section) {
    this.pane = pane;
    this.section = section;
    this.controls = [...pane.querySelectorAll(".filters [name]")];
    this.cards = pane.querySelector(".items");
    this.more = pane.querySelector(".more");
    this.addOptions();
    for (const control of this.controls) {
      control.addEventListener(control.type === "search" ? "input" : "change", () => this.changed(control));
    }
    this.more.addEventListener("click", () => this.showMore()[0].querySelector(".id").focus({ preventScroll: true }));
    pane.querySelector(".to-items").addEventListener("click", () => this.scrollToItems());
    pane.querySelector(".to-top").addEventListener("click", () => {
      scrollTo(0, 0);
      document.querySelector("nav [aria-current=true]").focus();
    });
  }

  addOptions() {
    const { items, metrics } = this.section;
    const option = (value, text = value) => make("option", { value }, text);
    const tasks = new Set(items.map(item => item.task));
    const others = [...new Set(items.flatMap(item => item.scopes))].filter(scope => !tasks.has(scope));
    const taskMenu = this.pane.querySelector("[name=task]");
    taskMenu.append(...[...tasks].map(task => option(task)));
    if (others.length > 0) taskMenu.append(make("optgroup", { label: "Other groups" }, others.map(scope => option(scope))));

    const isOfItems = metric => items.some(item => item.answers.some(answer => answer && metric.name in answer.careful.values));
    const orders = metrics.filter(isOfItems).map(metric => option(`metric:${metric.name}`, `Worst ${metric.name} first`));
    if (orders.length > 1) this.pane.querySelector("[name=sort]").append(...orders);
  }

  // A search makes one entry in the history, however many keys it takes.
  changed(control) {
    const value = control.type === "checkbox" ? (control.checked ? "1" : "") : control.value;
    const isStillTyping = control.type === "search" && this.typedAddress === location.hash;
    go({ ...this.view.state, item: "", [control.name]: value }, isStillTyping);
    this.typedAddress = control.type === "search" ? location.hash : null;
    const browser = this.pane.querySelector(".browser");
    if (browser.getBoundingClientRect().top < 0 && getComputedStyle(control.closest(".filters")).position === "sticky") {
      browser.scrollIntoView();
    }
  }

  // Sets the controls as the address says, and gives the state less any value that no control offers.
  setControls(asked) {
    const state = { tab: this.section.name, item: asked.item };
    for (const control of this.controls) {
      const value = asked[control.name] ?? "";
      if (control.type === "checkbox") {
        control.checked = value === "1";
        state[control.name] = control.checked ? "1" : "";
      } else {
        const isOffered = !control.options || [...control.options].some(option => option.value === value);
        state[control.name] = isOffered ? value : "";
        if (control.value !== state[control.name]) control.value = state[control.name];
      }
    }
    return state;
  }

  warnOfIgnored(asked, state) {
    const used = { ...state, protocol: state.protocol || this.section.protocol };
    const ignored = Object.entries(asked).filter(([name, value]) => value && value !== used[name]);
    const parts = ignored.map(([name, value]) => `${name}=${value}`).join(", ");
    this.pane.querySelector(".ignored").textContent = parts && `This report has no ${parts}, so that part of the address is ignored.`;
  }

  show(asked) {
    const state = this.setControls(asked);
    this.warnOfIgnored(asked, state);
    this.view = { ...this.section, state, protocol: state.protocol || this.section.protocol };
    this.chosen = chosenItems(this.view);
    const total = this.section.items.length;
    this.pane.querySelector("output").textContent = `${thousands(this.chosen.length)} of ${counted(total, "item")}`;
    this.pane.querySelector(".clear").hidden = this.chosen.length === total;
    this.pane.querySelector(".contrasts")?.replaceChildren(contrastTable(this.view));
    const none = state.item ? `This report does not list the item ${state.item}.` : "No item matches.";
    this.cards.replaceChildren(this.chosen.length > 0 ? "" : make("p", { class: "panel" }, none));
    this.shown = 0;
    this.showMore();
  }

  showMore() {
    const cards = this.chosen.slice(this.shown, this.shown + PAGE_SIZE).map(item => card(item, this.view));
    this.cards.append(...cards);
    cards.forEach(scrollToSpans);
    this.shown += cards.length;
    this.more.hidden = this.shown >= this.chosen.length;
    return cards;
  }

  scrollToItems() {
    const browser = this.pane.querySelector(".browser");
    browser.scrollIntoView();
    browser.focus({ preventScroll: true });
  }
}

// Returns the tab's list, unless it is the overview.
function showAddress() {
  const state = readAddress();
  const isKnown = panes.some(pane => pane.dataset.tab === state.tab);
  const usual = data.sections.length > FEW_BENCHMARKS ? "" : data.sections[0].name;
  const name = isKnown ? state.tab : usual;
  dialog.close();
  unknownTab.textContent = state.tab && !isKnown ? `This report has no benchmark ${state.tab}.` : "";
  // The tab is shown first, so that a fault in drawing one benchmark's items cannot lock the reader out of the rest.
  for (const pane of panes) pane.hidden = pane.dataset.tab !== name;
  for (const tab of tabs) tab.setAttribute("aria-current", tab.dataset.tab === name);

  const section = data.sections.find(each => each.name === name);
  if (!section) return null;
  if (!lists.has(name)) lists.set(name, new ItemList(panes.find(pane => !pane.hidden), section));
  const list = lists.get(name);
  list.show(isKnown || !state.tab ? state : {});
  lastStates.set(name, list.view.state);
  return list;
}

// A page that was left opens where it was. Otherwise, an address that chooses among the items opens at them.
function openAddress() {
  const list = showAddress();
  const place = history.state;
  if (place?.top !== undefined) {
    while (list && list.shown < Math.min(place.cards, list.chosen.length)) list.showMore();
    scrollTo(0, place.top);
  } else if (Object.keys(readAddress()).some(name => name !== "tab") && !unknownTab.textContent) {
    list?.scrollToItems();
  }
}

for (const tab of tabs) tab.addEventListener("click", () => go(lastStates.get(tab.dataset.tab) ?? { tab: tab.dataset.tab }));

// A link is followed here, so that it leads to the items even if the address is already the same.
document.addEventListener("click", event => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const isWithinBenchmark = link.closest(".benchmark") !== null;
  go(Object.fromEntries(new URLSearchParams(link.hash.slice(1))));
  if (isWithinBenchmark) lists.get(readAddress().tab).scrollToItems();
  else scrollTo(0, 0);
});

history.scrollRestoration = "manual";
addEventListener("hashchange", openAddress);
openAddress();
