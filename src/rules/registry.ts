import { admissionDenial } from './admission-denial.ts';
import { alertFiring } from './alert-firing.ts';
import { apiserverDisruption } from './apiserver-disruption.ts';
import { certificateExpired } from './certificate-expired.ts';
import { containerCrash } from './container-crash.ts';
import { databaseFailure } from './database-failure.ts';
import { deleteRecreateRace } from './delete-recreate-race.ts';
import { etcdUnhealthy } from './etcd-unhealthy.ts';
import { forbiddenLoop } from './forbidden-loop.ts';
import { hotloop } from './hotloop.ts';
import { leaderLost } from './leader-lost.ts';
import { leaderStuck } from './leader-stuck.ts';
import { nodeUnhealthy } from './node-unhealthy.ts';
import { objectChurn } from './object-churn.ts';
import { operatorInstallFailed } from './operator-install-failed.ts';
import { operatorUnhealthy } from './operator-unhealthy.ts';
import { overwrittenEdit } from './overwritten-edit.ts';
import { podStuck } from './pod-stuck.ts';
import { readStorm } from './read-storm.ts';
import { recreateByRival } from './recreate-by-rival.ts';
import { rejectedWrite } from './rejected-write.ts';
import { resourceUnhealthy } from './resource-unhealthy.ts';
import { retryLoop } from './retry-loop.ts';
import type { Rule } from './rule.ts';
import { serviceUnreachable } from './service-unreachable.ts';
import { stuckDeletion } from './stuck-deletion.ts';
import { throttling } from './throttling.ts';
import { updateConflict } from './update-conflict.ts';
import { updateStalled } from './update-stalled.ts';
import { webhookFailure } from './webhook-failure.ts';
import { writeFight } from './write-fight.ts';

/** All rules, in display order. */
export const RULES: readonly Rule[] = [
  deleteRecreateRace,
  recreateByRival,
  hotloop,
  writeFight,
  updateConflict,
  overwrittenEdit,
  rejectedWrite,
  leaderLost,
  leaderStuck,
  stuckDeletion,
  objectChurn,
  forbiddenLoop,
  webhookFailure,
  admissionDenial,
  retryLoop,
  readStorm,
  throttling,
  apiserverDisruption,
  etcdUnhealthy,
  certificateExpired,
  containerCrash,
  databaseFailure,
  podStuck,
  nodeUnhealthy,
  operatorUnhealthy,
  updateStalled,
  operatorInstallFailed,
  resourceUnhealthy,
  serviceUnreachable,
  alertFiring,
];
