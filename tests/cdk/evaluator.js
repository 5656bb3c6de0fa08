// Reads one simulation a line, and prints its result.
const { runSimulation } = require("@cloud-copilot/iam-simulate");

(async () => {
  for await (const line of require("node:readline").createInterface({ input: process.stdin })) {
    const answer = await runSimulation(JSON.parse(line), {});
    console.log(answer.overallResult ?? JSON.stringify(answer.errors));
  }
})();
