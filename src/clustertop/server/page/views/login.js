import { locked, serverTime, setToken, token } from "../data.js";
import { clockTime } from "../format.js";
import { html, useLayoutEffect, useRef, useState } from "../lib.js";
import { Note } from "../parts.js";

export function OwnerOnly() {
  return html`<main class="login"><section class="card" role="alert">
    <h1 class="brand"><img src="static/icon.svg" alt="" />clustertop</h1>
    <p>This server has no token, so it shows clusters only to the user who runs it. You are another user, or came
      through a proxy, or the server is not on Linux and cannot tell.</p>
    <p>Whoever runs it can start it with <code>--token-file FILE</code> and give you the token, or
      with <code>--no-token</code> to let everybody read.</p>
    <p>The <a href="metrics">metrics that name nobody</a> are open to you.</p>
  </section></main>`;
}

export function Login({ fleet }) {
  const field = useRef(), [sentAt, setSentAt] = useState(0), tried = token.use(), { refused } = locked.use() ?? {};
  useLayoutEffect(() => field.current.focus(), []);
  function submit(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    setSentAt(serverTime());
    setToken(form.get("token").trim().replace(/^bearer\s+/i, ""), form.has("lasting"));
  }
  const isChecking = sentAt > 0 && !(fleet.triedAt >= sentAt);
  return html`<main class="login"><form class="card" onSubmit=${submit}>
    <h1 class="brand"><img src="static/icon.svg" alt="" />clustertop</h1>
    <p>This server needs a token. Whoever runs it has it in a file.</p>
    <input hidden autocomplete="username" value="clustertop" />
    <label class="field">Token<input ref=${field} name="token" type="password" required pattern="\\s*([Bb]earer\\s+)?[!-~]+\\s*" autocomplete="current-password" /></label>
    <label class="check"><input type="checkbox" name="lasting" />Remember it on this device</label>
    ${isChecking ? html`<p role="status">Asking the server…</p>`
      : fleet.passing ? html`<${Note} tone="bad">The token could not be checked: ${fleet.error}.<//>`
      : tried && tried === refused && html`<${Note} tone="bad">That token was not accepted${sentAt > 0 && ` (tried at ${clockTime(sentAt)})`}.<//>`}
    <button class="primary">Open</button>
  </form></main>`;
}
