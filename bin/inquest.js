#!/usr/bin/env node
require('node:module').enableCompileCache();
void require('../dist/cli.cjs').main();
