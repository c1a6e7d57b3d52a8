/** The server's token, which is asked for when a request is refused without it, and kept for this tab. */

const KEY = "dagcast.token";

let wanted: Promise<void> | undefined;
let ask: ((enter: (token: string) => void) => void) | undefined;

export const token = (): string | null => sessionStorage.getItem(KEY);

export function forgetToken(): void {
  sessionStorage.removeItem(KEY);
}

export function onTokenWanted(prompt: NonNullable<typeof ask>): void {
  ask = prompt;
}

/** Resolves when the user has entered one. Requests that are refused together share one prompt. */
export function askForToken(): Promise<void> {
  return (wanted ??= new Promise((resolve) => {
    ask?.((entered) => {
      sessionStorage.setItem(KEY, entered);
      wanted = undefined;
      resolve();
    });
  }));
}
