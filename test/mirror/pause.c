/* This is every pod's first process in the tests. It holds the pod's namespaces, and reaps orphans until it is stopped. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

int main(int count, char **arguments) {
  if (count > 1) return printf("%s %s\n", arguments[0], VERSION) < 0;

  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  sigaddset(&awaited, SIGINT);
  sigaddset(&awaited, SIGTERM);
  sigprocmask(SIG_BLOCK, &awaited, NULL);

  int received;
  while (sigwait(&awaited, &received) == 0 && received == SIGCHLD)
    while (waitpid(-1, NULL, WNOHANG) > 0) continue;
  return 0;
}
