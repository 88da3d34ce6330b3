// Brings the inbox to the front when a notification is clicked. It handles no request.

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  const shown = self.clients.matchAll({ type: "window", includeUncontrolled: true }).then(([page]) => {
    page?.postMessage("inbox");
    return page ? page.focus() : self.clients.openWindow("./#/inbox");
  });
  event.waitUntil(shown);
});
