// The address holds the whole view, so a reload, Back and a shared link all show the same thing.

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

const spelt = (fields) =>
  `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;

// Another page of the same tenant.
export const link = (fields) => spelt({ tenant: place().tenant, ...fields });

// This page, with some of it changed.
export const here = (change) => spelt({ ...place(), ...change });

// For typing and dragging, which should not each be a step for Back.
export function amend(change) {
  history.replaceState(history.state, "", here(change));
  dispatchEvent(new Event("redraw"));
}

// What a dialog or a toast belongs to.
export function pageIdentity() {
  const { tenant, view, user } = place();
  return JSON.stringify([tenant, view, user]);
}
