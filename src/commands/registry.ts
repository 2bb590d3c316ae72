/** By name, in help order. A run loads only the command that it invokes, to keep startup fast. */
export const COMMANDS = {
  analyze: () => import('./analyze.ts'),
  timeline: () => import('./timeline.ts'),
  top: () => import('./top.ts'),
  requests: () => import('./requests.ts'),
  logs: () => import('./logs.ts'),
  events: () => import('./events.ts'),
  get: () => import('./get.ts'),
  leaders: () => import('./leaders.ts'),
  sources: () => import('./sources.ts'),
  diff: () => import('./diff.ts'),
  export: () => import('./export.ts'),
  index: () => import('./index.ts'),
  rules: () => import('./rules.ts'),
};
