/** Writes a Parquet file atomically, one row group at a time. */
import fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { SchemaElement } from 'hyparquet-writer';
import { describeFileSystemError } from '../input/disk.ts';
import { InquestError } from '../util/errors.ts';
import { parseTimestamp } from '../util/time.ts';

type ColumnType = 'text' | 'integer' | 'number' | 'boolean' | 'time' | 'list';
export type Columns<Row> = Record<keyof Row & string, ColumnType>;

/** Rows that are generated lazily, one row group at a time. */
export interface Rows<Row> {
  length: number;
  slice: (start: number, end: number) => Row[];
}

const ROW_GROUP_SIZE = 50_000;

const STRING_TYPE = { type: 'BYTE_ARRAY', converted_type: 'UTF8' } as const;
const PARQUET_TYPES = {
  text: STRING_TYPE,
  integer: { type: 'INT32' },
  number: { type: 'DOUBLE' },
  boolean: { type: 'BOOLEAN' },
  time: {
    type: 'INT64',
    converted_type: 'TIMESTAMP_MICROS',
    logical_type: { type: 'TIMESTAMP', isAdjustedToUTC: true, unit: 'MICROS' },
  },
} as const;

/** Throws `InquestError` if `directory` cannot be created or written to. */
export function assertWritableDirectory(directory: string): void {
  // The directory is created only when there is data to write, so that a failed run leaves nothing behind.
  let existingAncestor = resolve(directory);
  while (!fs.existsSync(existingAncestor)) existingAncestor = dirname(existingAncestor);
  if (!fs.statSync(existingAncestor).isDirectory())
    throw new InquestError(`cannot use --to "${directory}": "${existingAncestor}" is not a directory`);
  try {
    fs.accessSync(existingAncestor, fs.constants.W_OK);
  } catch (error) {
    throw new InquestError(`cannot use --to "${directory}": ${describeFileSystemError(error)}`);
  }
}

/** `constantColumns` are string columns with the same value in every row. */
export async function writeParquet<Row>(
  path: string,
  constantColumns: Record<string, string>,
  columns: Columns<Row>,
  { length, slice }: Rows<Row>,
  signal?: AbortSignal,
): Promise<void> {
  const { fileWriter, ParquetWriter } = await import('hyparquet-writer');
  const names = Object.keys(columns).filter((name): name is keyof Columns<Row> => name in columns);
  const schema: SchemaElement[] = [
    { name: 'root', num_children: Object.keys(constantColumns).length + names.length },
    ...Object.keys(constantColumns).flatMap((name) => createColumnSchema(name, 'text')),
    ...names.flatMap((name) => createColumnSchema(name, columns[name])),
  ];
  // Parquet directory readers skip names that begin with a dot.
  const temporaryPath = join(dirname(path), `.inquest-${crypto.randomUUID()}.tmp`);
  try {
    fs.mkdirSync(dirname(path), { recursive: true });
    const writer = new ParquetWriter({ writer: fileWriter(temporaryPath), schema });
    for (let start = 0; start < length; start += ROW_GROUP_SIZE) {
      const rows = slice(start, Math.min(start + ROW_GROUP_SIZE, length));
      const columnData = [
        ...Object.entries(constantColumns).map(([name, value]) => ({ name, data: rows.map(() => value) })),
        ...names.map((name) => ({
          name,
          data: rows.map((row) => (columns[name] === 'time' ? toMicros(row[name]) : row[name])),
        })),
      ];
      await writer.write({ columnData, rowGroupSize: ROW_GROUP_SIZE });
      await setImmediate(undefined, { signal });
    }
    await writer.finish();
    if (length === 0) repairEmptyFile(temporaryPath);
    fs.renameSync(temporaryPath, path);
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof Error && 'syscall' in error
      ? new InquestError(`cannot write ${path}: ${describeFileSystemError(error)}`)
      : error;
  } finally {
    if (fs.existsSync(temporaryPath)) fs.rmSync(temporaryPath);
  }
}

/** hyparquet-writer omits the element type of an empty row group list, and Arrow rejects such a file. */
function repairEmptyFile(path: string): void {
  const bytes = fs.readFileSync(path);
  // In Thrift's compact encoding, these bytes are a row count of 0 followed by a list header. 12 is the struct type ID.
  const listOffset = bytes.lastIndexOf(Buffer.of(0x16, 0x00, 0x19));
  if (listOffset >= 0) fs.writeFileSync(path, bytes.fill(12, listOffset + 3, listOffset + 4));
}

function createColumnSchema(name: string, type: ColumnType): SchemaElement[] {
  if (type !== 'list') return [{ name, repetition_type: 'OPTIONAL', ...PARQUET_TYPES[type] }];
  return [
    { name, repetition_type: 'OPTIONAL', converted_type: 'LIST', num_children: 1 },
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    { name: 'element', repetition_type: 'OPTIONAL', ...STRING_TYPE },
  ];
}

function toMicros(time: unknown): bigint | null {
  const micros = typeof time === 'string' ? parseTimestamp(time) : null;
  return micros === null ? null : BigInt(micros);
}
