import { expect, test } from 'vitest';
import { renderManualPage } from '../../src/report/text/manual-page.ts';
import { createRenderOptions } from '../support/report.ts';

const PAGE = `# hotloop

One client **keeps** rewriting an object; see
[the fight](write-fight.md).

## Example

\`\`\`text
warning  hotloop            proven
  agent rewrote it 192 times in 95 s, about every
  488 ms.

  help: write only on a real change, and keep timestamps
        out of it
\`\`\`

- Compare before writing, and compare only the
  fields that you set.

| Name | Default |
| ---- | ------- |
| \`noopWrites\` | 5 |
`;

test('rewraps a page and its example for a narrow terminal', async () => {
  expect(renderManualPage(PAGE, createRenderOptions({ width: 44 }).terminal).join('\n')).toMatchInlineSnapshot(`
    "hotloop
      One client keeps rewriting an object; see
      the fight.

    Example
      warning  hotloop            proven
        agent rewrote it 192 times in 95 s,
        about every 488 ms.

        help: write only on a real change, and
              keep timestamps out of it

      - Compare before writing, and compare only
        the fields that you set.

      Name        Default
      noopWrites  5"
  `);
});
