-- Uses each feature of the language server through Neovim's own client. An error fails the run.

local function expect(what, got, want)
  assert(vim.deep_equal(got, want), ("%s: got %s, want %s"):format(what, vim.inspect(got), vim.inspect(want)))
  print("ok  " .. what .. "\n")
end

local function await(what, condition)
  assert(vim.wait(30000, condition, 1), "timed out waiting for " .. what)
end

local function open(name, lines)
  vim.fn.writefile(lines, name)
  vim.cmd.edit({ name, bang = true })
  await("the server", function() return #vim.lsp.get_clients({ bufnr = 0 }) == 1 end)
end

-- Returns the text under each diagnostic, once there are that many.
local function underlined(count)
  await(count .. " diagnostics", function() return #vim.diagnostic.get(0) == count end)
  return vim.tbl_map(function(d)
    return vim.api.nvim_buf_get_text(0, d.lnum, d.col, d.end_lnum, d.end_col, {})[1]
  end, vim.diagnostic.get(0))
end

local function set_line(number, text)
  vim.api.nvim_buf_set_lines(0, number - 1, number, true, { text })
end

-- Makes a request with the cursor just after the first match of a Vim pattern.
local function ask(method, pattern)
  vim.api.nvim_win_set_cursor(0, { 1, 0 })
  assert(vim.fn.search(pattern .. [[\zs]], "c") > 0, pattern)
  local client = vim.lsp.get_clients({ bufnr = 0 })[1]
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  local reply = assert(client:request_sync("textDocument/" .. method, params, 30000, 0))
  assert(not reply.err, vim.inspect(reply.err))
  return reply.result
end

local function offers(pattern, label)
  return vim.iter(ask("completion", pattern)):any(function(item) return item.label == label end)
end

vim.o.virtualedit = "onemore"
vim.fn.writefile({ "", "def shout(text):", '    """Says it loudly."""', "    return text.upper()" }, "lib.star")
open("flow.star", {
  'load("lib.star", "shout")',
  "def one(ctx):",
  '    return [shout("😀 é"), sh.rnu("true")]',
  'main = workflow([one, task(run="echo {{topic}}")], variables = {"topic": 1})',
})
expect("a diagnostic after text that is not ASCII", underlined(1), { "rnu" })
vim.cmd("%s/rnu/run/")
expect("an edit clears it", underlined(0), {})
expect("hover", ask("hover", "\\[sho").contents.value:match("Says it loudly"), "Says it loudly")
expect("a variable in a template", offers("{{", "topic"), true)
expect("symbols", vim.tbl_map(function(s) return s.name end, ask("documentSymbol", "def")), { "one", "main" })

vim.lsp.buf.format({ timeout_ms = 30000 })
expect("formatting", vim.fn.search('task(run = "echo', "nw") > 0, true)

local line = vim.fn.search("return", "nw")
set_line(line, '    return [shout("😀"), fs.write("a", ctx.')
underlined(1)
expect("completion in half-typed code", offers([[ctx\.]], "previous_result"), true)
expect("a signature in half-typed code", ask("signatureHelp", '"a", ').activeParameter, 1)
vim.lsp.util.show_document(ask("definition", "\\[sho"), "utf-16")
expect("a definition across load", { vim.fn.expand("%:t"), vim.fn.line(".") }, { "lib.star", 2 })

open("endless.star", { "while True:", "    pass" })
underlined(1)
expect("an endless top level", vim.diagnostic.get(0)[1].severity, vim.diagnostic.severity.WARN)

open("news.flow.yaml", { "steps:", "  - run: echo", "    timout: 3" })
expect("YAML", underlined(1), { "timout" })

local client = vim.lsp.get_clients()[1]
client:stop()
await("the server to exit", function() return #vim.lsp.get_clients() == 0 end)
