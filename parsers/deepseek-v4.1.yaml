extends: deepseek-v4
section: "<｜DSML｜ calls>\n$calls</｜DSML｜ calls>"
call:
  - "<｜DSML｜ invoke name=\"$name\">\n$args</｜DSML｜ invoke>\n"
  - "<｜DSML｜ invoke name=\"$name\"/>"
arguments:
  codec: tagged
  pair: "<｜DSML｜ parameter name=\"$key\"{ string=\"$is_string\",}>$value</｜DSML｜ parameter>\n"
detect:
  - {template: ["{%", "｜DSML｜", " calls>"]}
