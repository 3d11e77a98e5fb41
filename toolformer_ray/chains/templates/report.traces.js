// An example is a whole trace: the question, each step with its verdict, and the answer.
const stays = (step) => step.drop?.name !== "below_threshold"; // on its own merit, whatever becomes of its trace

function stepVerdict(step, steps) {
  if (step.drop) return `dropped: ${step.drop.meaning}`;
  if (step.gain >= thresholdOf(toolNamed.get(step.tool))) return "kept: its gain reaches the threshold";
  return `kept: step ${step.users.find((at) => stays(steps[at])) + 1} uses its result`;
}

start({
  document: "question",
  total: ({ rows, documents }) => `${counted(rows, "trace")} of ${counted(documents, "question")}`,
  text: ({ question, calls, answer }) => [question, ...calls.map((step) => `${step.thought} ${callText(step)}`), answer].join(" "),
  draw({ id, dir, kept, question, calls: steps, answer }) {
    const line = (className, label, text) => element("p", { className }, element("strong", {}, label), element("span", { dir }, text));
    const item = (step) => {
      const text = element("p", { dir }, step.thought && `${step.thought} `, markOf(step));
      return element("li", {}, callRow(step, text, element("b", {}, stepVerdict(step, steps))));
    };
    return [
      line("question", "Question: ", question),
      element("ol", { className: "steps" }, ...steps.map(item)),
      line("answer", "Answer: ", answer),
      element("small", {}, element("b", {}, kept ? "trace kept" : "trace dropped whole"), " · ", element("bdi", {}, id)),
    ];
  },
});
