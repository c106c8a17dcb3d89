#include "tileweld/Server/Server.h"

#include "AkgExchange.h"
#include "JobServer.h"

#include "tileweld/Schedule/TargetDescription.h"

#include <fcntl.h>
#include <unistd.h>

namespace tileweld {

using namespace server;

/// Also keeps the descriptor from the workers, or the client would not see the
/// server's end.
static llvm::Error adopt(int file, int wrongMode, llvm::StringRef use) {
  int flags = ::fcntl(file, F_GETFL);
  if (flags < 0 || (flags & O_ACCMODE) == wrongMode)
    return llvm::createStringError("file descriptor " + llvm::Twine(file) +
                                   " is not open for " + use);
  if (file > STDERR_FILENO)
    ::fcntl(file, F_SETFD, FD_CLOEXEC);
  return llvm::Error::success();
}

static Reply answerJob(JobServer &jobs, const Line &line) {
  return line.isTooLong ? refuseLine("the line has more than 64 MB")
                        : jobs.answer(line.text);
}

static void serveUnframed(Channel &channel, JobServer &jobs) {
  while (std::optional<Line> line = channel.read())
    channel.reply(answerJob(jobs, *line).print());
  // Jobs that are piped in have their files as their results.
  if (!channel.isBroken())
    jobs.finish();
}

static void serveFramed(Channel &channel, JobServer &jobs, AkgExchange &akg) {
  while (std::optional<Line> line = channel.read()) {
    if (!line->isTooLong && (line->text.empty() || line->text == "FINISH"))
      return channel.reply("ACK");
    if (std::optional<llvm::StringRef> word = akg.answer(*line))
      channel.reply(*word);
    else if (line->isTooLong ||
             line->text.find("job_type") != std::string::npos)
      channel.reply(answerJob(jobs, *line).print());
    else
      channel.reply("ERR");
  }
}

llvm::Error serve(const ServerOptions &options, const Connection &connection) {
  if (llvm::Error error = TargetDescription::lookup(options.target).takeError())
    return error;
  if (llvm::Error error = adopt(connection.input, O_WRONLY, "reading"))
    return error;
  if (llvm::Error error = adopt(connection.output, O_RDONLY, "writing"))
    return error;
  Channel channel(connection);
  FileStore files;
  JobServer jobs(options, files);
  AkgExchange akg(options, files);
  if (connection.isFramed)
    serveFramed(channel, jobs, akg);
  else
    serveUnframed(channel, jobs);
  return llvm::Error::success();
}

} // namespace tileweld
