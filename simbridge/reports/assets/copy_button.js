for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", async () => {
    const command = button.previousElementSibling;
    getSelection().selectAllChildren(command); // Without the clipboard API, the user can press Ctrl+C.
    await navigator.clipboard?.writeText(command.textContent);
    if (navigator.clipboard) button.textContent = "Copied";
  });
}
