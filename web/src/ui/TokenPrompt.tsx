import { LogOut } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { forgetToken, onTokenWanted, token } from "../api/token";
import { IconButton, onSubmit } from "./controls";

/** The dialog that asks for the token and, once there is one, the button that forgets it. */
export function TokenPrompt() {
  const [wanted, setWanted] = useState<{ enter: (token: string) => void }>();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => onTokenWanted((enter) => setWanted({ enter })), []);
  useLayoutEffect(() => dialog.current?.showModal(), [wanted]);

  if (!wanted) {
    const forget = () => {
      forgetToken();
      location.reload();
    };
    return token() === null ? null : <IconButton icon={LogOut} label="Forget the token" onClick={forget} />;
  }
  const submit = onSubmit((field) => {
    wanted.enter(field("token").trim());
    setWanted(undefined);
  });
  return (
    // Nothing works without the token, so the dialog does not stay closed.
    <dialog ref={dialog} aria-labelledby="token-title" onClose={() => dialog.current?.showModal()}>
      <form class="stack" onSubmit={submit}>
        <h2 id="token-title">This server needs a token</h2>
        <p class="muted">
          It is the server's <code>DAGCAST_TOKEN</code> or a read-only one, and is kept until you close this tab.
        </p>
        <label class="field">
          Token
          <input name="token" type="password" required pattern="[ -~]+" autoComplete="current-password" />
        </label>
        {token() !== null && (
          <p class="tone-bad" role="alert">
            That token is not this server's.
          </p>
        )}
        <button class="primary">Continue</button>
      </form>
    </dialog>
  );
}
