/** API groups of OpenShift's aggregated servers and of the metrics APIs. */
const AGGREGATED_GROUP_PATTERN =
  /^(?:(?:apps|authorization|build|image|oauth|project|quota|route|security|template|user)\.openshift\.io|packages\.operators\.coreos\.com|(?:custom\.|external\.)?metrics\.k8s\.io)$/;

/** The groups that the kube-apiserver serves itself: those without a dot, and these. */
const BUILT_IN_GROUP_PATTERN =
  /^(?:[^.]*|(?:admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

/** True if the kube-apiserver proxies requests for `group` to another server. Null if a CRD could define the group. */
export function isAggregated(group: string): boolean | null {
  if (AGGREGATED_GROUP_PATTERN.test(group)) return true;
  return BUILT_IN_GROUP_PATTERN.test(group) ? false : null;
}
