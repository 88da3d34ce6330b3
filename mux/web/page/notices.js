// Browser notifications. The supervisor decides when to notify; this only shows them.

import { complain, tell } from "./actions.js";
import { redraw, state } from "./store.js";

let lastAt = null;

export const notifies = () => localStorage.notify === "on" && window.Notification?.permission === "granted";

// Through a service worker, since a phone's browser shows no other kind.
const WORKER = window.trustedTypes?.createPolicy("worker", { createScriptURL: () => "worker.js" }).createScriptURL("") ?? "worker.js";

async function worker() {
  await navigator.serviceWorker.register(WORKER);
  return navigator.serviceWorker.ready;
}

export async function toggleNotices() {
  try {
    if (notifies()) {
      localStorage.notify = "off";
      tell("Notifications are off.");
    } else if (!window.Notification || !navigator.serviceWorker) {
      complain({ error: "this browser offers no notifications here", hint: "They need localhost, as through a tunnel, or TLS." });
    } else if ((await Notification.requestPermission()) !== "granted") {
      complain({ error: "notifications are blocked", hint: "Allow them in the browser's settings for this site." });
    } else {
      await worker();
      localStorage.notify = "on";
      tell("Notifications are on, for as long as a tab is open.");
    }
  } catch (problem) {
    complain({ error: "notifications could not be set up", output: problem.message });
  }
  redraw();
}

export function announce() {
  const notice = state.board?.notice;
  if (!notice || notice.at === lastAt) return;
  const isNews = lastAt !== null;
  lastAt = notice.at;
  if (!isNews || !notifies()) return;
  // With one tag, several tabs show one notification.
  const options = { body: notice.text, tag: `mux ${notice.at}`, icon: "icon.svg" };
  worker().then((registration) => registration.showNotification(`mux: ${notice.repo}`, options));
}

navigator.serviceWorker?.addEventListener("message", () => (location.hash = "#/inbox"));
navigator.serviceWorker?.startMessages();
