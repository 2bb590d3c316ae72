// Tests import the source, but workers and the command line run from dist/, which must therefore be up to date.
import { buildProgram } from './program.js';

export default async function setup(project) {
  await buildProgram();
  project.onTestsRerun(buildProgram);
}
