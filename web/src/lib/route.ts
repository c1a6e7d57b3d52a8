/** A view's address follows the `#`: the server has one page to serve, and every other path stays the API's. */

import { useLayoutEffect, useState } from "preact/hooks";

export interface Route {
  segments: string[];
  query: URLSearchParams;
}

type Changes = Record<string, string | undefined>;

function current(): Route {
  const [path = "", query] = location.hash.slice(1).split(/\?(.*)/s);
  return { segments: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(query) };
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useLayoutEffect(() => {
    const follow = () => setRoute(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export function href(segments: string[], changes: Changes = {}, base?: URLSearchParams): string {
  const query = new URLSearchParams(base);
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) query.delete(name);
    else query.set(name, value);
  }
  return `#/${segments.map(encodeURIComponent).join("/")}${query.size ? `?${query}` : ""}`;
}

/** This view's address, with some of its parameters changed. */
export function here(changes: Changes): string {
  const { segments, query } = current();
  return href(segments, changes, query);
}

export function go(address: string): void {
  location.hash = address;
}

/** Leaves no entry in the history. */
export function setQuery(changes: Changes): void {
  history.replaceState(null, "", here(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export const selectTask = (task: string | undefined): void => setQuery({ task });
