// An example is one call, in the text around it.
start({
  document: "document",
  total: ({ documents }) => counted(documents, "document"),
  text: ({ before, calls, after }) => `${before} ${callText(calls[0])}${after}`,
  draw({ id, dir, before, calls: [call], after }) {
    const text = element("p", { dir }, `${before} `, markOf(call), after);
    const verdict = element("b", {}, call.drop ? `near miss: ${call.drop.meaning}` : "kept");
    return [callRow(call, text, verdict, " · ", element("bdi", {}, id))];
  },
});
