export const createContainer = (fields = {}) => ({
  name: 'app',
  role: 'app',
  requests: {},
  limits: {},
  ports: [],
  ...fields,
});

/** A spec in which every field is known and no constraint is set. */
export const createPodSpec = (fields = {}) => ({
  containers: [createContainer()],
  tolerations: [],
  nodeSelector: {},
  nodeAffinity: [],
  podAffinity: [],
  podAntiAffinity: [],
  volumes: [],
  ...fields,
});
