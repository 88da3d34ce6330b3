// What the user has typed and not sent. It outlives a closed form, a reload and a restart.

import { state } from "./store.js";

// The answer to a dialog may be a password, so it lasts only as long as the tab.
const storeOf = (key) => (key.startsWith("dialog ") ? sessionStorage : localStorage);
const prefix = () => `draft ${state.session?.repository}/`;
// What did not fit in the browser's storage.
const overflow = new Map();

export const drafts = {
  get: (key) => overflow.get(key) ?? storeOf(key).getItem(prefix() + key),
  set(key, text) {
    overflow.delete(key);
    try {
      storeOf(key).setItem(prefix() + key, text);
    } catch {
      overflow.set(key, text);
    }
  },
  // Also deletes the fields of a form, whose keys are `${key}/${name}`.
  delete(key) {
    for (const each of [key, ...drafts.keysFrom(`${key}/`)]) {
      overflow.delete(each);
      storeOf(each).removeItem(prefix() + each);
    }
  },
  keysFrom(start) {
    const stored = Object.keys(localStorage).filter((name) => name.startsWith(prefix())).map((name) => name.slice(prefix().length));
    return [...new Set([...stored, ...overflow.keys()])].filter((key) => key.startsWith(start));
  },
};

// The props of a field whose value is kept under that key.
export const kept = (key, initial = "") => ({
  value: drafts.get(key) ?? initial,
  oninput: ({ target }) => drafts.set(key, target.value),
});

// Empties a field whose text has been sent, unless the user has changed it meanwhile.
export function clearSent(key, field, text) {
  if (field.value !== text) return;
  drafts.delete(key);
  field.value = "";
}
