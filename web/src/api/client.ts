import { askForToken, token } from "./token";
import type { Problem } from "./types";

export interface ApiRequest {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: string | Blob | FormData;
  signal?: AbortSignal;
  /** Reads the answer. By default, `JSON.parse`. */
  parse?: (text: string) => unknown;
  /** With the share of the body that has been sent. */
  onProgress?: (share: number) => void;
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

/** The answer's JSON. Waits for a token if the server wants one, and tries again when it says to. */
export async function send<T>(request: ApiRequest): Promise<T> {
  for (let tries = 1; ; tries++) {
    const used = token();
    const answer = await exchange(request, used);
    const { status, responseText: text } = answer;
    if (status >= 200 && status < 300) return (text ? (request.parse ?? JSON.parse)(text) : undefined) as T;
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
function exchange({ method = "GET", path, body, signal, onProgress }: ApiRequest, bearer: string | null) {
  return new Promise<XMLHttpRequest>((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, path);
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

function ownProblem(status: number, code: string, detail: string): Problem {
  return { type: "about:blank", title: "", status, code, detail };
}
