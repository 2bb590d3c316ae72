import { expect, test } from 'vitest';
import { createBackOffState, createLogFile, createWorkloadPod, listDiagnoses } from '../support/containers.ts';
import { analyzeObjects, formatMinutesAgo } from '../support/objects.ts';

const FRAME = '\tat com.example.Main.run(Main.java:7)';
const formatSpringLine = (level, message) => `${formatMinutesAgo(1.1)} ${level} 1 --- [main] c.e.Main : ${message}`;

function analyzeLog(lines, run = 'current') {
  const pod = createWorkloadPod([{ name: 'main', status: createBackOffState() }]);
  return analyzeObjects([pod], createLogFile(pod, 'main', lines, run));
}

test.each(['current', 'previous'])('quotes the innermost cause in the %s log', async (run) => {
  const lines = [
    formatSpringLine('ERROR', 'Application run failed'),
    '',
    'org.example.BeanCreationException: Error creating bean',
    FRAME,
    'Caused by: org.example.BindException: Failed to bind',
    FRAME,
    "Caused by: java.lang.IllegalArgumentException: Could not resolve placeholder 'HOST'",
    FRAME,
  ];
  const [{ summary }] = await analyzeLog(lines, run);
  expect(summary).toMatch(/innermost cause in its log: java.lang.IllegalArgumentException: .* 'HOST'\.$/);
});

test('quotes a recognized failure that has no log level', async () => {
  const error = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space';
  const [{ summary, help }] = await analyzeLog([formatSpringLine('INFO', 'Starting'), error, FRAME]);
  expect(summary).toContain(error);
  expect(help ?? '').not.toContain('--previous');
});

test('does not call an error the last line if the log continues', async () => {
  const [{ summary }] = await analyzeLog([formatSpringLine('ERROR', 'No licence'), formatSpringLine('INFO', 'Bye')]);
  expect(summary).toMatch(/last logged error: No licence\.$/);
});

test('does not suggest fetching a log that was collected', async () => {
  const [{ help }] = await analyzeLog([formatSpringLine('INFO', 'Starting')]);
  expect(help).toBe('read the end of the collected log of its last run');
});

test("does not take Spring Boot's advice about a port in use for a listening port", async () => {
  const findings = await analyzeLog([
    formatSpringLine('ERROR', ''),
    '',
    'Web server failed to start. Port 8080 was already in use.',
    '',
    "Identify and stop the process that's listening on port 8080 or configure this application to listen on another port.",
  ]);
  expect(listDiagnoses(findings)).toEqual(['port-in-use ports deployments/api']);
  expect(findings[0].notes.join()).toContain('Port 8080 was already in use');
});
