// Prints the program's errors and warnings on standard error.
#ifndef MEMFIT_CLI_NOTICE_H_
#define MEMFIT_CLI_NOTICE_H_

#include <string_view>

namespace memfit {

// Prints one line. The text may quote names from untrusted files, so control characters are
// escaped, and a very long text loses its middle: the file's name is at its start, and the cause at
// its end.
void Notice(std::string_view text);

}  // namespace memfit

#endif  // MEMFIT_CLI_NOTICE_H_
