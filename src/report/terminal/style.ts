import type { Severity } from '../../kubernetes/report.ts';

export type Colorizer = (text: string) => string;

/** Semantic colours. Sanitize, truncate and wrap text before colorizing it. */
export interface Style extends Record<Severity, Colorizer> {
  bold: Colorizer;
  dim: Colorizer;
  success: Colorizer;
  /** For commands and flags. */
  code: Colorizer;
  /** An actor or pod has the same colour in every run. */
  getActorColorizer(name: string): Colorizer;
}

export const noColor: Colorizer = (text) => text;

export const PLAIN_STYLE: Style = {
  error: noColor,
  warning: noColor,
  info: noColor,
  bold: noColor,
  dim: noColor,
  success: noColor,
  code: noColor,
  getActorColorizer: () => noColor,
};

/** Uses only the sixteen basic colours, which follow the terminal's theme. */
export async function loadStyle(useColor: boolean): Promise<Style> {
  if (!useColor) return PLAIN_STYLE;
  const { Chalk } = await import('chalk');
  const chalk = new Chalk({ level: 1 });
  // Red and yellow are reserved for severities.
  const palette = [chalk.cyan, chalk.magenta, chalk.green, chalk.blueBright, chalk.cyanBright, chalk.magentaBright];
  return {
    error: toUnary(chalk.red),
    warning: toUnary(chalk.yellow),
    info: toUnary(chalk.blueBright),
    bold: toUnary(chalk.bold),
    dim: toUnary(chalk.dim),
    success: toUnary(chalk.green),
    code: toUnary(chalk.cyan),
    getActorColorizer: (name) => toUnary(palette[hashName(name) % palette.length] ?? noColor),
  };
}

/** chalk prints all its arguments, and `Array.prototype.map` passes three. */
function toUnary(colorize: Colorizer): Colorizer {
  return (text) => colorize(text);
}

function hashName(name: string): number {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = (hash * 31 + name.charCodeAt(index)) >>> 0;
  return hash;
}
