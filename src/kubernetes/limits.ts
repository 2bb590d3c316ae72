/** Input limits, far above realistic sizes. Input that exceeds one is rejected and reported. */
export interface Limits {
  /** Bytes in one line, or in one record of a JSON or CSV document. */
  lineBytes: number;
  /** Nesting depth of archives and compressed files. */
  archiveDepth: number;
  /** Bytes in one YAML document. */
  yamlBytes: number;
  /** Values that the aliases of one YAML document may expand to. */
  yamlAliases: number;
  jsonDepth: number;
}

const MIB = 1024 * 1024;

export const DEFAULT_LIMITS: Limits = {
  lineBytes: 64 * MIB,
  archiveDepth: 8,
  yamlBytes: 256 * MIB,
  yamlAliases: 100_000,
  jsonDepth: 512,
};

/** The flag that raises each limit, for the message that reports it. */
export const LIMIT_FLAGS: Record<keyof Limits, string> = {
  lineBytes: '--max-line-size',
  archiveDepth: '--max-archive-depth',
  yamlBytes: '--max-yaml-size',
  yamlAliases: '--max-yaml-aliases',
  jsonDepth: '--max-json-depth',
};
