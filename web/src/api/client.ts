import { askForToken, token } from "./token";
import type { Problem } from "./types";

export interface ApiRequest {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: string | Blob | FormData;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Reads the answer. By default, `JSON.parse`. */
  parse?: (text: string) => unknown;
  /** With the share of the body that has been sent. */
  onProgress?: (share: number) => void;
}

/** An answer with its ETag, which tables and clusters have. */
export interface Tagged<T> {
  data: T;
  etag?: string;
}

export class ApiError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

const MOST_TRIES = 5;
const LONGEST_WAIT_SECONDS = 5;

/** The path of a route from its segments, which may be any text. */
export const v1 = (...segments: string[]): string => ["v1", ...segments.map(encodeURIComponent)].join("/");

/** The answer's JSON. */
export const send = async <T>(request: ApiRequest): Promise<T> => (await sendTagged<T>(request)).data;

const unless = (status: number) => (error: unknown) => {
  if (problemOf(error).status !== status) throw error;
  return undefined;
};

/** Nothing if the path names nothing. */
export const find = <T>(path: string): Promise<Tagged<T> | undefined> => sendTagged<T>({ path }).catch(unless(404));

/** Writes only over the version with this ETag or, with none, only where nothing is stored. Else there is no answer. */
export function sendIf<T>(etag: string | undefined, request: ApiRequest): Promise<Tagged<T> | undefined> {
  const headers: ApiRequest["headers"] = etag === undefined ? { "If-None-Match": "*" } : { "If-Match": etag };
  return sendTagged<T>({ ...request, headers }).catch(unless(412));
}

/** Waits for a token if the server wants one, and tries again when it says to. */
export async function sendTagged<T>(request: ApiRequest): Promise<Tagged<T>> {
  for (let tries = 1; ; tries++) {
    const used = token();
    const answer = await exchange(request, used);
    const { status, responseText: text } = answer;
    if (status >= 200 && status < 300) {
      const data = (text ? (request.parse ?? JSON.parse)(text) : undefined) as T;
      return { data, etag: answer.getResponseHeader("ETag") ?? undefined };
    }
    const wait = secondsToWait(answer);
    if (status === 401) await (used === token() ? askForToken() : undefined);
    else if (wait !== undefined && tries < MOST_TRIES) await new Promise((resume) => setTimeout(resume, wait * 1000));
    else throw new ApiError(readProblem(status, text));
  }
}

export function problemOf(error: unknown): Problem {
  if (error instanceof ApiError) return error.problem;
  return ownProblem(0, "client_error", error instanceof Error ? error.message : String(error));
}

/** Not `fetch`, which cannot report an upload's progress. */
function exchange({ method = "GET", path, body, headers = {}, signal, onProgress }: ApiRequest, bearer: string | null) {
  return new Promise<XMLHttpRequest>((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, path);
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    if (bearer) request.setRequestHeader("Authorization", `Bearer ${bearer}`);
    if (onProgress) request.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
    request.onload = () => resolve(request);
    request.onerror = () => reject(new ApiError(ownProblem(0, "unreachable", "the server does not answer")));
    request.onabort = () => reject(new ApiError(ownProblem(0, "cancelled", "the request was cancelled")));
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

/** What a full or unready server asks for, unless it is too long to sit through. */
function secondsToWait(answer: XMLHttpRequest): number | undefined {
  const seconds = Number(answer.getResponseHeader("Retry-After") ?? NaN);
  return [429, 503].includes(answer.status) && seconds <= LONGEST_WAIT_SECONDS ? seconds : undefined;
}

function readProblem(status: number, text: string): Problem {
  try {
    const problem = JSON.parse(text) as Problem;
    if (typeof problem.detail === "string") return problem;
  } catch {
    // A proxy in front of the server answers in its own way.
  }
  return ownProblem(status, "http_error", `the server answered with status ${status}`);
}

export function ownProblem(status: number, code: string, detail: string): Problem {
  return { type: "about:blank", title: "", status, code, detail };
}
