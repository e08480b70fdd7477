"""Why a build failed: causes and test results, from logs and JUnit files."""
