// The observable UI state. Controls only write to it, and all views are rendered from it.
function createState(initial) {
  const watchers = [];
  const state = {
    ...initial,
    // Calls `callback` now, and after any of `keys` changes. Watchers run in order of registration.
    watch(keys, callback) {
      watchers.push({ keys, callback });
      callback();
    },
    set(changes) {
      const changedKeys = Object.keys(changes).filter((key) => changes[key] !== state[key]);
      Object.assign(state, changes);
      for (const { keys, callback } of watchers) if (keys.some((key) => changedKeys.includes(key))) callback();
    },
    reset: () => state.set(initial),
  };
  return state;
}

// Two-way binding to `state[key]`. The control needs autocomplete="off", or Back restores its value with no event.
function bindControl(state, key, control, parse = (text) => text) {
  control.addEventListener("input", () => state.set({ [key]: parse(control.value) }));
  const updateControl = () => (control.value = state[key]);
  // The focused control keeps its text while that parses to the state's value.
  state.watch(
    [key],
    () => (control === document.activeElement && parse(control.value) === state[key]) || updateControl(),
  );
  control.addEventListener("change", updateControl);
}
