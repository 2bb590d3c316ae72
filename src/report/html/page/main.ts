/** The page's entry point. The build bundles it and its imports into the document's single script. */
import type { PageData } from '../data.ts';
import { createPageContext } from './context.ts';
import { createFillPatterns } from './glyphs.ts';
import { showReport } from './report.ts';
import { showTimeline } from './timeline.ts';

// oxlint-disable-next-line typescript/no-unsafe-assignment -- the same build wrote this script and its data
const data: PageData = JSON.parse(document.querySelector('script[type="application/json"]')?.textContent ?? '');
const context = createPageContext(data);
document.body.replaceChildren(createFillPatterns());
if (data.page === 'report') showReport(data, context);
else showTimeline(data, context);
