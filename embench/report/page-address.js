// The page's whole state is in the address's hash: the tab, the filters, the order, the search and one chosen item.
// Controls only write the address, and the page is drawn only from it, so the two cannot disagree.

function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

// A filter that is not set is left out. The tab never is, because the overview's name is empty.
function addressOf(state) {
  const set = Object.entries(state).filter(([name, value]) => value || name === "tab");
  return `#${new URLSearchParams(set)}`;
}

// It is kept in the history entry that is being left, so that Back returns to it.
function placeOnPage() {
  return { top: scrollY, cards: document.querySelectorAll("section:not([hidden]) .item").length };
}

// With `replace`, Back passes over the state that is being left.
function go(state, replace = false) {
  if (addressOf(state) === location.hash) return;
  if (!replace) history.replaceState(placeOnPage(), "");
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(state));
  showAddress();
}
