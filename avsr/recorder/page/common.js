// Finding elements, telling the user, and asking the server.
export const $ = (id) => document.getElementById(id);

export function tell(message) {
  $("message").textContent = message ?? "";
  $("message").hidden = !message;
}

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children); // a string becomes text, never markup
  return made;
}

// A failure that is not the request's fault, so that it is worth sending again.
export class Outage extends Error {}

export async function ask(method, path, body) {
  const json = body && !(body instanceof FormData);
  const options = json ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(path, { method, ...options }).catch(() => {
    throw new Outage("The recorder is not answering. Start “avsr record” again. Every take that was saved is safe.");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: `The recorder failed: ${response.statusText}.` }));
  throw new (response.status === 409 || response.status >= 500 ? Outage : Error)(error);
}

// A handler whose failure is shown.
export const telling =
  (action) =>
  async (...given) => {
    try {
      await action(...given);
    } catch (error) {
      tell(error.message);
    }
  };
