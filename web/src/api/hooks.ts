import { useEffect, useRef, useState } from "preact/hooks";
import { type ApiRequest, problemOf, sendTagged } from "./client";
import type { Problem } from "./types";

export interface Resource<T> {
  /** The last good answer. It stays while the next is awaited, and after a refusal. */
  data?: T;
  etag?: string;
  /** The body to which `data` is the answer. */
  answered?: string;
  problem?: Problem;
  loading: boolean;
  reload: () => void;
  /** Takes the answer to a change in place of the last one. */
  replace: (data: T, etag?: string) => void;
  /** Like `reload`, for a GET whose answer the caller waits for. */
  refresh: () => Promise<void>;
}

interface Options<T> extends Pick<ApiRequest, "parse"> {
  /** Makes it a POST, which must change nothing. While the body keeps changing, nothing is sent. */
  body?: string;
  /** Asks again each second for as long as this holds. */
  pollWhile?: (data: T) => boolean;
}

const TYPING_PAUSE_MS = 250;
const POLL_MS = 1000;

/** Follows the answer of a route; with no path, asks nothing. */
export function useApi<T>(path: string | undefined, { body, parse, pollWhile }: Options<T> = {}): Resource<T> {
  const [round, setRound] = useState(0);
  const [state, setState] = useState<Partial<Resource<T>> & { path?: string; body?: string }>({});
  const lastBody = useRef<string | undefined>(undefined);
  const reload = () => setRound((round) => round + 1);

  useEffect(() => {
    if (path === undefined) return;
    const abort = new AbortController();
    const ask = () =>
      void sendTagged<T>({ method: body === undefined ? "GET" : "POST", path, body, parse, signal: abort.signal }).then(
        (answer) => abort.signal.aborted || setState({ path, body, ...answer, answered: body }),
        (error) => abort.signal.aborted || setState((last) => ({ ...last, path, body, problem: problemOf(error) })),
      );
    const timer = setTimeout(ask, (lastBody.current ?? body) === body ? 0 : TYPING_PAUSE_MS);
    lastBody.current = body;
    return () => {
      clearTimeout(timer);
      abort.abort();
    };
  }, [path, body, parse, round]);

  const replace = (data: T, etag?: string) => {
    setState({ path, body, data, etag, answered: body });
    // An answer that is still on its way would be older.
    reload();
  };

  const refresh = async () => {
    if (path === undefined) return;
    await sendTagged<T>({ path, parse }).then(
      (answer) => setState({ path, ...answer }),
      (error) => setState((last) => ({ ...last, problem: problemOf(error) })),
    );
  };

  const polls = state.data !== undefined && state.problem?.status !== 404 && pollWhile?.(state.data);
  useEffect(() => {
    if (!polls) return;
    const timer = setTimeout(() => setRound((round) => round + 1), POLL_MS);
    return () => clearTimeout(timer);
  }, [polls, state]);

  const loading = path !== undefined && (state.path !== path || state.body !== body);
  const { data, etag, answered, problem } = state;
  return { data, etag, answered, problem, loading, reload, replace, refresh };
}

export interface Action {
  run: (work: () => Promise<unknown>) => void;
  /** Forgets the last problem. */
  clear: () => void;
  busy: boolean;
  problem?: Problem;
}

/** The state of what a button sets off. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; problem?: Problem }>({ busy: false });
  const run = (work: () => Promise<unknown>) => {
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error) => setState({ busy: false, problem: problemOf(error) }),
    );
  };
  return { run, clear: () => setState({ busy: false }), ...state };
}
