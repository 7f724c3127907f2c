/* peak_memory COMMAND...
 *
 * Runs a command, and ends standard error with the most bytes that it had resident. Linux counts what a process held
 * before exec too, so a parent as large as Python cannot measure this itself. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words)
{
    if (count < 2) {
        fputs("usage: peak_memory COMMAND...\n", stderr);
        return 2;
    }
    pid_t child = fork();
    if (child == 0) {
        execvp(words[1], words + 1);
        perror(words[1]);
        _exit(127);
    }
    int status = 0;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0) {
        perror("peak_memory");
        return 1;
    }
    if (!WIFEXITED(status)) {
        fprintf(stderr, "%s was ended by signal %d\n", words[1], WTERMSIG(status));
        return 1;
    }
    fprintf(stderr, "%ld\n", usage.ru_maxrss * 1024);
    return WEXITSTATUS(status);
}
